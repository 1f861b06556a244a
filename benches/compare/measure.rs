use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

pub const OLMSHIP: &str = env!("CARGO_BIN_EXE_olmship");

/// The folder that all commands run in.
pub struct Workspace(TempDir);

impl Workspace {
    pub fn new() -> Result<Self> {
        Ok(Self(TempDir::new()?))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        fs::create_dir_all(self.path(name).parent().unwrap_or(Path::new(".")))?;
        Ok(fs::write(self.path(name), content)?)
    }

    /// Unpacks the corpus into the workspace, once.
    pub fn corpus(&self) -> Result<()> {
        let shared = PathBuf::from(std::env::var_os("OLMSHIP_SHARED").context("this section needs OLMSHIP_SHARED")?);
        if !self.path("hub").exists() {
            self.run(&format!("tar -xf {}", dunce::canonicalize(shared)?.join("corpus/corpus.tar.xz").display()))?;
        }
        Ok(())
    }

    /// The line is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ').map(|word| if word == "olmship" { OLMSHIP } else { word });
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).current_dir(self.0.path()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    pub fn run(&self, line: &str) -> Result<Duration> {
        time(&mut self.command(line), &[0])
    }

    /// For a check, where a finding is an answer too.
    pub fn judge(&self, line: &str) -> Result<Duration> {
        time(&mut self.command(line), &[0, 1])
    }

    /// The wall time, and the peak memory in MB as GNU time tells it.
    pub fn weigh(&self, line: &str, codes: &[i32]) -> Result<(Duration, u64)> {
        let elapsed = time(&mut self.command(&format!("time --quiet --format %M --output memory {line}")), codes)?;
        Ok((elapsed, fs::read_to_string(self.path("memory"))?.trim().parse::<u64>()? / 1000))
    }
}

pub fn time(command: &mut Command, codes: &[i32]) -> Result<Duration> {
    let started = Instant::now();
    let status = command.status().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    ensure!(status.code().is_some_and(|code| codes.contains(&code)), "{command:?} ended with {status}");
    Ok(started.elapsed())
}

/// Runs the two in turns, after one run each to warm up, and prints their medians.
pub fn compare(
    label: &str,
    runs: usize,
    mut first: impl FnMut() -> Result<Duration>,
    mut second: impl FnMut() -> Result<Duration>,
) -> Result<()> {
    let times = (0..=runs).map(|_| Ok([first()?, second()?])).collect::<Result<Vec<_>>>()?;
    let [first, second] = [0, 1].map(|side| {
        let mut times: Vec<_> = times[1..].iter().map(|pair| pair[side]).collect();
        times.sort();
        times[runs / 2]
    });
    println!("  {label}: {first:.1?} against {second:.1?}, {:.2} times", second.div_duration_f64(first));
    Ok(())
}
