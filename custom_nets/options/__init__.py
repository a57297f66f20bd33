"""Every option, declared once with its type, default and help. Importing these loads no PyTorch."""
