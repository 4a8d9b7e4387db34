"""Pure arithmetic about the hardware: sectors, banks, occupancy and the roofline."""
