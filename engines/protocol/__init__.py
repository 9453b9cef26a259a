"""What crosses the pipe between the server and a worker, and the contract of a worker's Runner."""
