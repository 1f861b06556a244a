//! `status`: reading the state of the release in every hub, and optionally waiting for the hubs to publish it.

mod artifacts;
mod notices;
mod sources;
mod text;

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::Result;
pub(super) use artifacts::PublishProgress;
pub use artifacts::artifacts;
use notices::Notices;
use olmship_base::diagnostic::{Problem, listed};
use olmship_base::progress;
use olmship_base::wait::poll_until;
use olmship_project::config::Project;
use olmship_remote::submit;
use olmship_remote::submit::{Restart, Status};
pub use text::describe;

use super::load::{HubsRead, read_hubs};

/// The pause between polls grows within this range. Hubs take minutes to days, and each poll uses up API requests.
const PAUSES: RangeInclusive<Duration> = Duration::from_secs(2)..=Duration::from_secs(60);
/// The minimum time that a poll gets, even if it starts just before the timeout.
const MIN_POLL_TIME: Duration = Duration::from_secs(5);

/// Returns the status of each hub that could be read, and an error for each other hub. With a `timeout`, polls until
/// every hub has the release, the user has to act, an error occurs, or the time is up. A run that both waits and
/// restarts is unattended, so it also notifies the webhook.
pub async fn status(
    project: &Project,
    names: &[String],
    timeout: Option<Duration>,
    restart: Restart,
) -> Result<(Vec<Status>, Vec<anyhow::Error>)> {
    let mut notices = Notices::new(project, timeout.is_some() && restart == Restart::HubFailures);
    let (mut statuses, errors) = match timeout {
        Some(timeout) => wait(project, names, timeout, restart, &mut notices).await?,
        None => read_statuses(project, names, &[], restart).await?,
    };
    for status in &mut statuses {
        sources::locate(project, status).await;
    }
    notices.tell_end(&statuses, &errors).await;
    Ok((statuses, errors))
}

async fn wait(
    project: &Project,
    names: &[String],
    timeout: Duration,
    restart: Restart,
    notices: &mut Notices<'_>,
) -> Result<(Vec<Status>, Vec<anyhow::Error>)> {
    let mut statuses = Vec::new();
    let mut errors = Vec::new();
    let awaited =
        |statuses: &[Status]| listed(statuses.iter().filter(|status| !status.is_done).map(|status| &status.hub));
    let has_ended = poll_until(timeout, PAUSES, async |left| {
        let poll = read_statuses(project, names, &statuses, restart);
        let Ok(polled) = tokio::time::timeout(left.max(MIN_POLL_TIME), poll).await else {
            errors.push(Problem::outside(format!("a hub has not answered after {timeout:?}")).into());
            return Ok(true);
        };
        (statuses, errors) = polled?;
        let is_blocked = statuses.iter().any(|status| status.is_stuck || status.forge_error.is_some());
        let has_ended = is_blocked || !errors.is_empty() || statuses.iter().all(|status| status.is_done);
        if !has_ended && !left.is_zero() {
            progress::status("Waiting", format_args!("for {}", awaited(&statuses)));
            notices.tell_new_steps(&statuses).await;
        }
        Ok(has_ended)
    });
    if !has_ended.await? {
        let message = format!("the release has not reached {} after {timeout:?}", awaited(&statuses));
        errors.push(Problem::outside(message).into());
    }
    Ok((statuses, errors))
}

/// Reads each hub's status once. `last` has the statuses from the previous poll.
async fn read_statuses(
    project: &Project,
    names: &[String],
    last: &[Status],
    restart: Restart,
) -> Result<(Vec<Status>, Vec<anyhow::Error>)> {
    let HubsRead { hubs, unread } = read_hubs(project, names).await?;
    let mut errors: Vec<_> = unread.into_iter().map(|(_, error)| error).collect();
    let mut statuses = Vec::new();
    for state in hubs {
        let earlier = last.iter().find(|status| status.hub == state.hub.name);
        match submit::status(&state.hub, &state.snapshot.package, &project.config.version, earlier, restart).await {
            Ok(status) => statuses.push(status),
            Err(error) => errors.push(error),
        }
    }
    Ok((statuses, errors))
}
