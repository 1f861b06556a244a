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
        let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
        // JSON output would spell a quote or a line break differently.
        let in_json = serde_json::Value::from(secret.expose()).to_string();
        for spelling in [secret.expose(), &in_json[1..in_json.len() - 1]] {
            if spelling.len() >= SHORTEST && known.iter().all(|other| other.expose() != spelling) {
                known.push(Self(spelling.into()));
            }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_in_json_too() {
        let secret = Secret::new("a \"planted\"\nkey");
        assert_eq!(redact(&serde_json::json!([secret.expose()]).to_string()), r#"["[redacted]"]"#);
    }
}
