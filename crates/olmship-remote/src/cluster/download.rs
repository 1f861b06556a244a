//! Downloads manifests. A pinned download is verified by its SHA-256, and cached under that hash.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use olmship_base::diagnostic::Problem;
use olmship_base::retry::{Transient, is_transient, retry};
use olmship_base::{files, progress};
use reqwest::{Url, redirect};

use crate::http_client;
use crate::image::digest;

const TIMEOUT: Duration = Duration::from_secs(120);

pub async fn text(url: &Url) -> Result<String> {
    let host = url.host_str().unwrap_or_default();
    let client = http_client::builder(url).redirect(redirect::Policy::default()).timeout(TIMEOUT).build()?;
    retry(async || {
        let response = client.get(url.clone()).send().await.map_err(|error| Transient::of_connection(host, &error))?;
        let message = format!("{host} answered {}", response.status());
        if is_transient(response.status()) {
            bail!(Transient::new(message));
        }
        if !response.status().is_success() {
            bail!(Problem::outside(message));
        }
        response.text().await.map_err(|error| Transient::of_connection(host, &error))
    })
    .await
}

pub async fn pinned(url: &str, sha256: &str) -> Result<String> {
    let cache = files::cache_folder().context("there is no folder for downloads; set OLMSHIP_CACHE")?;
    pinned_in(&cache.join("downloads"), url, sha256).await
}

async fn pinned_in(folder: &Path, url: &str, sha256: &str) -> Result<String> {
    let file = folder.join(sha256);
    let is_intact = |bytes: &[u8]| digest(bytes) == format!("sha256:{sha256}");
    if files::is_present(&file)? && is_intact(&files::read_bytes(&file)?) {
        return Ok(files::read_text(&file)?);
    }
    progress::detail(format_args!("GET {url}"));
    let help = format!("check the network and HTTPS_PROXY, or download it elsewhere and save it as {}", file.display());
    let text = text(&url.parse()?)
        .await
        .map_err(|error| Problem::outside(format!("cannot download {url}: {error:#}")).help(&help))?;
    if !is_intact(text.as_bytes()) {
        bail!(Problem::outside(format!("the download of {url} does not have the SHA-256 {sha256}")).help(help));
    }
    files::write_atomically(folder, sha256, text.as_bytes())
        .with_context(|| format!("cannot write {}", file.display()))?;
    Ok(text)
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    /// Serves one answer for each of `answers`, and then closes the port.
    fn serve(answers: &'static [(u16, &'static str)]) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/olm.yaml", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for (status, body) in answers {
                let (mut stream, _) = listener.accept().unwrap();
                BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
                write!(
                    stream,
                    "HTTP/1.1 {status} -\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}",
                    body.len()
                )
                .unwrap();
            }
        });
        url
    }

    #[tokio::test]
    async fn only_the_pinned_content_is_accepted_and_cached() {
        let folder = tempfile::tempdir().unwrap();
        let sha256 = &digest(b"right")["sha256:".len()..];
        let url = serve(&[(404, ""), (200, "wrong"), (200, "right"), (200, "right")]);
        let download = async || pinned_in(folder.path(), &url, sha256).await.map_err(|error| error.to_string());
        assert!(download().await.unwrap_err().contains("answered 404"));
        assert!(download().await.unwrap_err().contains("does not have the SHA-256"));
        assert!(!folder.path().join(sha256).exists());
        assert_eq!(download().await.unwrap(), "right");
        // A damaged copy is downloaded again, which uses the server's last answer. Only the cache is left after that.
        std::fs::write(folder.path().join(sha256), "damaged").unwrap();
        assert_eq!(download().await.unwrap(), "right");
        assert_eq!(download().await.unwrap(), "right");
    }
}
