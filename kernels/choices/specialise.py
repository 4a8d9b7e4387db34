"""The former home of `setting_lines`, which is now in kernel_file.py."""

from tilescope.kernels.choices.kernel_file import setting_lines

__all__ = ["setting_lines"]
