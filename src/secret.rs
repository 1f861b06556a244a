//! Tokens and passwords. Each is remembered, so that a server or program that echoes one
//! cannot get it into olmship's output.

use std::sync::{PoisonError, RwLock};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use secrecy::{ExposeSecret, SecretString};

static KNOWN: RwLock<Vec<Secret>> = RwLock::new(Vec::new());
/// Hiding anything shorter would garble ordinary words.
const SHORTEST: usize = 6;

#[derive(Clone, Debug)]
pub struct Secret(SecretString);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        let secret = Self(text.into().into());
        if secret.expose().len() >= SHORTEST {
            KNOWN.write().unwrap_or_else(PoisonError::into_inner).push(secret.clone());
        }
        secret
    }

    /// The variable's value, unless it is unset or blank.
    pub fn from_env(name: &str) -> Option<Self> {
        std::env::var(name).ok().filter(|value| !value.trim().is_empty()).map(|value| Self::new(value.trim()))
    }

    /// `user:password` in base64, as HTTP basic authentication sends it.
    pub fn basic(user: &str, password: &Self) -> Self {
        Self::new(STANDARD.encode(format!("{user}:{}", password.expose())))
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

pub fn redact(text: &str) -> String {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    known.iter().fold(text.to_owned(), |text, secret| {
        if text.contains(secret.expose()) { text.replace(secret.expose(), "[redacted]") } else { text }
    })
}
