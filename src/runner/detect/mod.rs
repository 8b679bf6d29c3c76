//! Finding a project's packages and their commands.
