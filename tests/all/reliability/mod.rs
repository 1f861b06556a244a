//! A run that is cut short, misled or starved loses nothing and says why.

mod bump;
mod failures;
mod files;
mod waits;
