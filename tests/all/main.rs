//! Integration tests, which run the olmship binary. Five suites are ignored by default:
//! `services` needs the programs that `.ci/run` installs, `real_olm` a cluster, `real_kind` kind, `real_opm` opm, and
//! `corpus` OLMSHIP_SHARED.

mod adoption;
mod auto_release;
mod bump;
mod catalog;
mod certified;
mod cli;
mod compat;
mod config_keys;
mod corpus;
mod docs;
mod dry_run;
mod file_variations;
mod github_release;
mod graph;
mod init;
mod install_manifest;
mod limits;
mod olm_v1;
mod openshift_versions;
mod packaging;
mod pipelines;
mod publish;
mod real_kind;
mod real_olm;
mod real_opm;
mod reliability;
mod render;
mod repeated_findings;
mod rules;
mod services;
mod support;
