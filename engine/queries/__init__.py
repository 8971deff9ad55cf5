"""What pages, the API, the command line and Python all ask of the store."""
