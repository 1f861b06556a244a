//! Where the release stands in every hub, now or once nothing more will happen by itself.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::read_hubs;
use crate::config::Project;
use crate::diagnostic::{Problem, listed};
use crate::progress;
use crate::submit::{self, Status};

const FIRST_PAUSE: Duration = Duration::from_secs(2);
/// Hubs take from minutes to days, and each look costs API requests.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The status in each hub that answered, and the errors of the others.
pub async fn standing(
    project: &Project,
    names: &[String],
    timeout: Option<Duration>,
) -> Result<(Vec<Status>, Vec<anyhow::Error>)> {
    let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
    loop {
        let (hubs, mut errors) = read_hubs(project, names).await?;
        let mut statuses = Vec::new();
        for (hub, snapshot) in &hubs {
            match submit::status(hub, &snapshot.package, &project.config.version).await {
                Ok(status) => statuses.push(status),
                Err(error) => errors.push(error),
            }
        }
        let awaited: Vec<_> = statuses.iter().filter(|status| !status.is_done).map(|status| &status.hub).collect();
        let can_wait = !awaited.is_empty() && errors.is_empty() && !statuses.iter().any(|status| status.is_stuck);
        let Some(timeout) = timeout.filter(|_| can_wait) else { return Ok((statuses, errors)) };
        let Some(left) = timeout.checked_sub(started.elapsed()) else {
            errors.push(
                Problem::outside(format!("the release has not reached {} after {timeout:?}", listed(awaited))).into(),
            );
            return Ok((statuses, errors));
        };
        progress::status("Waiting", format_args!("for {}", listed(awaited)));
        tokio::time::sleep(pause.min(left)).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
