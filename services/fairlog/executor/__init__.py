"""The executor that runs admitted commands as processes on this machine."""
