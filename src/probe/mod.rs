//! Observing a running program through its language's debugger.
