//! Signs and verifies images and their provenance by running cosign.
//!
//! Signatures and attestations are stored under the tags `sha256-….sig` and `.att`, because OpenShift cannot read
//! cosign 3's new bundle format.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Output};

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use olmship_base::diagnostic::Problem;
use olmship_base::program::Program;
use olmship_base::secret::Secret;
use olmship_base::{files, program};
use olmship_olm::reference::Reference;
use olmship_project::config::{ChartConfig, Project};
use serde_json::Value;
use tempfile::TempDir;

use super::Registries;
use super::cosign_version::{COSIGN, CosignVersion, SIGN_UNDER_TAGS, VERIFY_UNDER_TAGS};

const PROVENANCE: &str = "--type=slsaprovenance1";
/// Phrases in cosign's output that mean it reached the registry but found nothing from this signer.
const NOT_FOUND: [&str; 4] =
    ["no signatures found", "no matching signatures", "no matching attestations", "none of the attestations matched"];

pub struct Signer<'a> {
    registries: &'a Registries,
    version: CosignVersion,
    /// The project's folder, which relative paths in the config start from.
    root: PathBuf,
    signing: Vec<OsString>,
    verifying: Vec<OsString>,
    scratch: TempDir,
}

fn flag(name: &str, value: impl Into<OsString>) -> OsString {
    let mut flag = OsString::from(format!("--{name}="));
    flag.push(value.into());
    flag
}

impl<'a> Signer<'a> {
    /// Returns None if `images.sign` is not set. With `will_sign`, fails if the private key cannot be opened.
    pub async fn new(project: &Project, registries: &'a Registries, will_sign: bool) -> Result<Option<Self>> {
        let Some(config) = &project.config.images.sign else { return Ok(None) };
        let version = CosignVersion::installed().await?;
        let mut hosts = Vec::new();
        for own in project.config.own_images() {
            hosts.push(own.reference()?.registry().to_owned());
        }
        hosts.extend(project.config.publish.chart.iter().filter_map(ChartConfig::registry).map(str::to_owned));
        for host in hosts {
            if project.config.registries.get(&host).is_some_and(|settings| settings.ca.is_some()) {
                version.require_registry_ca(&host)?;
            }
        }
        let mut signer = Self {
            registries,
            version,
            root: project.root().to_owned(),
            signing: vec!["--yes".into(), flag("tlog-upload", config.transparency_log.to_string())],
            verifying: vec![flag("insecure-ignore-tlog", (!config.transparency_log).to_string())],
            scratch: files::scratch_folder()?,
        };
        if matches!(signer.version, CosignVersion::Three) {
            signer.signing.extend(SIGN_UNDER_TAGS.map(OsString::from));
            signer.verifying.push(VERIFY_UNDER_TAGS.into());
        }
        if let Some(keyless) = &config.keyless {
            signer.verifying.push(flag("certificate-identity", project.config.expand(&keyless.identity)));
            signer.verifying.push(flag("certificate-oidc-issuer", &keyless.issuer));
        }
        if let Some(key) = &config.key {
            let stated = config.public_key.as_ref().map(|file| files::read_text(&project.path(file))).transpose()?;
            let public = match stated {
                Some(stated) if !will_sign => stated,
                stated => signer.public_key(key, stated.as_deref()).await?,
            };
            let file = signer.scratch.path().join("key.pub");
            std::fs::write(&file, public)?;
            signer.signing.push(flag("key", key));
            signer.verifying.push(flag("key", file));
        }
        Ok(Some(signer))
    }

    async fn public_key(&self, key: &str, stated: Option<&str>) -> Result<String> {
        // Reading the password as a `Secret` registers it for redaction in cosign's output.
        Secret::from_env("COSIGN_PASSWORD");
        if let Some(variable) = key.strip_prefix("env://")
            && Secret::from_env(variable).is_none()
        {
            bail!(Problem::input(format!("{variable} is not set, but images.sign.key refers to it")));
        }
        if !key.contains(':') && !self.root.join(key).is_file() {
            bail!(Problem::input(format!("images.sign.key names {key}, but there is no such file")));
        }
        let mut command = self.command("public-key");
        command.arg(flag("key", key));
        let public = Program::new(command).text().await.context("cannot open images.sign.key with COSIGN_PASSWORD")?;
        if stated.is_some_and(|stated| !stated.split_whitespace().eq(public.split_whitespace())) {
            bail!(Problem::input("images.sign.publicKey is not the public half of images.sign.key"));
        }
        Ok(public)
    }

    fn command(&self, verb: &str) -> Command {
        let mut command = Command::new(COSIGN);
        command.current_dir(&self.root).arg(verb);
        command
    }

    async fn program(&self, verb: &str, flags: &[OsString], image: &Reference) -> Result<Program<'static>> {
        let mut command = self.command(verb);
        let access = self.registries.access(image).await?;
        command.args(flags).arg(flag("allow-http-registry", access.is_plain_http.to_string()));
        if let Some(ca) = access.ca {
            self.version.require_registry_ca(image.registry())?;
            command.arg(flag("registry-cacert", std::path::absolute(ca)?));
        }
        if let Some((user, password)) = access.login {
            command.env("COSIGN_REGISTRY_USERNAME", user).env("COSIGN_REGISTRY_PASSWORD", password.expose());
        }
        command.arg(image.to_string());
        Ok(Program::new(command))
    }

    pub async fn is_signed(&self, image: &Reference) -> Result<bool> {
        let output = self.program("verify", &self.verifying, image).await?.output().await?;
        is_verified(&output).with_context(|| format!("cannot verify the signature of {image}"))
    }

    /// Returns the predicate of each provenance attestation that this signer made for the image.
    pub async fn provenances(&self, image: &Reference) -> Result<Vec<Value>> {
        let flags = [&self.verifying[..], &[PROVENANCE.into()]].concat();
        let output = self.program("verify-attestation", &flags, image).await?.output().await?;
        let unverified = || format!("cannot verify the provenance of {image}");
        if !is_verified(&output).with_context(unverified)? {
            return Ok(Vec::new());
        }
        let predicate = |envelope: serde_json::Result<Value>| {
            let statement = STANDARD.decode(envelope?["payload"].as_str().unwrap_or_default())?;
            anyhow::Ok(serde_json::from_slice::<Value>(&statement)?["predicate"].clone())
        };
        let envelopes = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
        envelopes.map(predicate).collect::<Result<_>>().with_context(unverified)
    }

    pub async fn sign(&self, image: &Reference) -> Result<()> {
        self.program("sign", &self.signing, image).await?.stdout().await.map(drop)
    }

    pub async fn attest(&self, image: &Reference, provenance: &Value) -> Result<()> {
        let predicate = tempfile::NamedTempFile::new_in(&self.scratch)?;
        serde_json::to_writer(&predicate, provenance)?;
        let flags = [&self.signing[..], &[PROVENANCE.into(), flag("predicate", predicate.path())]].concat();
        self.program("attest", &flags, image).await?.stdout().await.map(drop)
    }
}

fn is_verified(output: &Output) -> Result<bool, Problem> {
    let said = String::from_utf8_lossy(&output.stderr);
    if output.status.success() || NOT_FOUND.iter().any(|words| said.contains(words)) {
        return Ok(output.status.success());
    }
    Err(Problem::outside(format!("`cosign` failed: {}", program::complaint(output))))
}
