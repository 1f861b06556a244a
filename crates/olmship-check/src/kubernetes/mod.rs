//! The validation that the Kubernetes API server does, reproduced so that it runs without a cluster.

pub mod api;
mod cel;
pub mod crd_names;
mod go_regex;
pub mod rollout;
pub mod schema;
pub mod shape;
