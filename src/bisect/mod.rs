//! Finding the commit that brought a bug.
