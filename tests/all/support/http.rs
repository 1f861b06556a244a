//! An HTTP proxy on loopback that records requests, and can answer them instead of the server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

#[derive(Clone)]
pub enum Action {
    Pass,
    /// Answers with this status, these header lines and this body, without asking the server.
    Answer(u16, String, String),
    /// Forwards the request to the server, but answers the client with a 500.
    LoseAnswer,
    Hangup,
    Stall,
}

type Script = Arc<dyn Fn(usize, &Request) -> Action + Send + Sync>;

struct State {
    requests: Mutex<Vec<Request>>,
    script: Mutex<Script>,
    bytes: AtomicUsize,
}

pub struct Proxy {
    pub port: u16,
    state: Arc<State>,
}

impl Action {
    pub fn status(status: u16) -> Self {
        Self::json(status, Value::Null)
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::Answer(status, "Content-Type: application/json\r\n".to_owned(), body.to_string())
    }
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Returns whether the request can change something. git's fetch uses POST, but only reads.
    pub fn writes(&self) -> bool {
        // The preflight probes a token's scopes with an empty release, which the forge rejects.
        let is_probe = self.path.ends_with("/releases") && self.body == b"{}";
        !matches!(self.method.as_str(), "GET" | "HEAD") && !self.path.ends_with("git-upload-pack") && !is_probe
    }

    fn read(client: &mut TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(client.try_clone().ok()?);
        let line = |reader: &mut BufReader<_>| reader.lines().next()?.ok();
        let first = line(&mut reader)?;
        let (method, path) = first.rsplit_once(' ')?.0.split_once(' ')?;
        let lines = std::iter::from_fn(|| line(&mut reader))
            .map_while(|line| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned())));
        let mut request =
            Self { method: method.to_owned(), path: path.to_owned(), headers: lines.collect(), body: Vec::new() };
        if request.header("expect").is_some() {
            client.write_all(b"HTTP/1.1 100 Continue\r\n\r\n").ok()?;
        }
        let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
        (reader.by_ref().take(length).read_to_end(&mut request.body).ok()? as u64 == length).then_some(())?;
        while request.header("transfer-encoding").is_some() {
            let size = u64::from_str_radix(&line(&mut reader)?, 16).ok()?;
            reader.by_ref().take(size).read_to_end(&mut request.body).ok()?;
            line(&mut reader)?;
            if size == 0 {
                break;
            }
        }
        Some(request)
    }

    /// Sends the request to a port on loopback, and returns the raw response. HTTP/1.0 avoids chunked encoding.
    pub fn send(&self, port: u16) -> std::io::Result<Vec<u8>> {
        let kept = self.headers.iter().filter(|(name, _)| {
            !["connection", "content-length", "transfer-encoding", "expect"].contains(&name.as_str())
        });
        let headers: String = kept.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut server = TcpStream::connect(("127.0.0.1", port))?;
        server.write_all(
            &[
                format!(
                    "{} {} HTTP/1.0\r\n{headers}content-length: {}\r\n\r\n",
                    self.method,
                    self.path,
                    self.body.len()
                )
                .as_bytes(),
                &self.body,
            ]
            .concat(),
        )?;
        let mut response = Vec::new();
        server.read_to_end(&mut response).map(|_| response)
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Proxy {
    pub fn start(server: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State {
            requests: Mutex::default(),
            script: Mutex::new(Arc::new(|_, _| Action::Pass)),
            bytes: AtomicUsize::new(0),
        });
        let proxy = Self { port: listener.local_addr().unwrap().port(), state: state.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = state.clone();
                thread::spawn(move || state.serve(client, server));
            }
        });
        proxy
    }

    /// Starts a proxy with no server behind it, which answers every request from `script`.
    pub fn mock(script: impl Fn(&Request) -> Action + Send + Sync + 'static) -> Self {
        let proxy = Self::start(free_port());
        proxy.script(move |_, request| script(request));
        proxy
    }

    /// Lets `script` choose the action for each request, given its number. Resets the numbers and the recording.
    pub fn script(&self, script: impl Fn(usize, &Request) -> Action + Send + Sync + 'static) {
        *self.state.script.lock().unwrap() = Arc::new(script);
        self.state.requests.lock().unwrap().clear();
        self.state.bytes.store(0, Ordering::SeqCst);
    }

    pub fn pass_all(&self) {
        self.script(|_, _| Action::Pass);
    }

    /// Applies `action` to the first `times` requests that match: each word of `text` is the method or part of the
    /// path.
    pub fn on(&self, text: &'static str, times: usize, action: Action) {
        let seen = AtomicUsize::new(0);
        self.script(move |_, request| {
            let applies = text.split(' ').all(|word| request.method == word || request.path.contains(word));
            if applies && seen.fetch_add(1, Ordering::SeqCst) < times { action.clone() } else { Action::Pass }
        });
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().unwrap().clone()
    }

    pub fn writes(&self) -> Vec<String> {
        self.requests()
            .iter()
            .filter(|request| request.writes())
            .map(|request| format!("{} {}", request.method, request.path))
            .collect()
    }

    /// Asserts that no request since the last script had a body.
    #[track_caller]
    pub fn assert_nothing_uploaded(&self) {
        assert!(self.requests().iter().all(|request| request.body.is_empty()), "{:?}", self.writes());
    }

    /// Returns the number of bytes sent in both directions since the last script was set.
    pub fn bytes(&self) -> usize {
        self.state.bytes.load(Ordering::SeqCst)
    }
}

impl State {
    fn serve(&self, mut client: TcpStream, server: u16) -> Option<()> {
        let request = Request::read(&mut client)?;
        let number = {
            let mut requests = self.requests.lock().unwrap();
            requests.push(request.clone());
            requests.len() - 1
        };
        let script = self.script.lock().unwrap().clone();
        let answer = |status, headers: &str, body: &str| {
            format!("HTTP/1.0 {status} Scripted\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len()).into_bytes()
        };
        let response = match script(number, &request) {
            Action::Pass => request.send(server).ok()?,
            Action::Answer(status, headers, body) => answer(status, &headers, &body),
            Action::LoseAnswer => request.send(server).map(|_| answer(500, "", "")).ok()?,
            Action::Hangup => return None,
            Action::Stall => return client.read_to_end(&mut Vec::new()).ok().map(drop),
        };
        self.bytes.fetch_add(request.body.len() + response.len(), Ordering::SeqCst);
        client.write_all(&response).ok()
    }
}

/// Sends one JSON request to a server on loopback. Returns the status and the body.
pub fn call(port: u16, method: &str, path: &str, headers: &[(&str, &str)], body: &Value) -> (u16, Value) {
    let is_kubernetes = path.starts_with("/apis") || path.starts_with("/api/v1/namespaces");
    let content_type =
        if method == "PATCH" && is_kubernetes { "application/merge-patch+json" } else { "application/json" };
    let host = format!("127.0.0.1:{port}");
    let headers = [headers, &[("host", &host), ("content-type", content_type)]]
        .concat()
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect();
    let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
    let response = String::from_utf8(
        Request { method: method.to_owned(), path: path.to_owned(), headers, body }.send(port).unwrap(),
    )
    .unwrap();
    (
        response[9..12].parse().unwrap(),
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap_or_default(),
    )
}
