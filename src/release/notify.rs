//! Posting the outcome of a release to a webhook, as a Slack message.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use olmship_base::progress;
use olmship_base::secret::{Secret, redact};
use olmship_project::config::Project;
use olmship_remote::http_client;
use serde_json::json;

use super::{Finished, Options};

/// Notifies the webhook, if there is one.
pub(super) async fn send(project: &Project, options: &Options, finished: &Finished) {
    if let Some(variable) = options.webhook(&project.config) {
        send_text(variable, &message(finished)).await;
    }
}

/// Posts `text` to the webhook whose URL is in `variable`. A failure is only a warning, because it does not affect the
/// release.
pub(super) async fn send_text(variable: &str, text: &str) {
    // Slack reads only these three characters as markup for links and mentions.
    let text = redact(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    if let Err(error) = post(variable, &text).await {
        progress::warn(format_args!("cannot notify the webhook: {error:#}"));
    }
}

fn message(finished: &Finished) -> String {
    let report = &finished.report;
    let errors = finished.distinct_errors();
    let version = report.version.as_ref().map(ToString::to_string).unwrap_or_default();
    let outcome = if errors.is_empty() { "succeeded" } else { "failed" };
    let mut lines = vec![format!("{} {version}: the release {outcome}", report.package)];
    for pull in &report.pull_requests {
        lines.push(format!("{}: {} {}", pull.hub, pull.state, pull.url.as_deref().unwrap_or_default()));
    }
    for artifact in &report.publish {
        lines.push(format!("{}: {} {}", artifact.kind, artifact.state, artifact.name));
    }
    lines.extend(errors.iter().map(|error| format!("{error:#}")));
    lines.join("\n")
}

async fn post(variable: &str, text: &str) -> Result<()> {
    let address = Secret::from_env(variable).with_context(|| format!("{variable} is not set"))?;
    let url = address.expose().parse().map_err(|_| anyhow!("{variable} is not a URL"))?;
    let request =
        http_client::builder(&url).timeout(Duration::from_secs(15)).build()?.post(url).json(&json!({"text": text}));
    let status = request.send().await.map_err(reqwest::Error::without_url)?.status();
    ensure!(status.is_success(), "the server answered {status}");
    Ok(())
}
