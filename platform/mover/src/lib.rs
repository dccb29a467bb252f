//! Moves a Banyan module's schema to another database under live traffic.
