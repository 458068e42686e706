"""One file for each node. A node is a function of the state and the runtime that returns an update."""
