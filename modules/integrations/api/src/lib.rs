//! The API and events of Banyan's integrations module.
