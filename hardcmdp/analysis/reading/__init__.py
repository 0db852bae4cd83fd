"""From a file or a DataFrame to columns of numbers and labels."""
