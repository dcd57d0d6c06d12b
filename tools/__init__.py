"""Tools for the course's maintainers: recording and checking the notebooks. Not shipped."""
