//! The builtin agent: a search for a fix that needs no model.
