//! The shape of the history between two commits.
