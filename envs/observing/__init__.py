"""What an agent sees of a problem, and pictures of one."""
