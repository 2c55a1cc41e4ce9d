//! Endpoints of several simulated processes, stepped in one thread.
