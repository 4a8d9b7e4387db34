def find_fix(*a):
    return None, None
