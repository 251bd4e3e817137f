import signal

# A job in the background starts with Ctrl-C ignored, and Python then installs no handler.
signal.signal(signal.SIGINT, signal.default_int_handler)
