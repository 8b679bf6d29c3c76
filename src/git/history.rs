//! Who last changed a line, and when.
