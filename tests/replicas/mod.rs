//! Two processes over one database: either may die, freeze or restart.

mod balancer;
mod restarts;
mod takeovers;
