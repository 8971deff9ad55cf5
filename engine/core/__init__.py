"""What every room may use: settings, errors, text, limits and names."""
