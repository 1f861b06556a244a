#![allow(dead_code, unused_imports)]
mod bundle;
mod config;
mod diagnostic;
mod files;
mod graph;
mod hub;
mod names;
mod program;
mod progress;
mod reference;
mod render;
mod secret;
#[cfg(test)]
mod testing;
mod version;
mod yaml;
