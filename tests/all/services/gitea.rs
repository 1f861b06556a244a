//! A Gitea server with two accounts: `hubs` owns the hubs, and `bot` submits releases.

use std::process::Command;

use serde_json::{Value, json};

use super::{Server, eventually};
use crate::support::http::{Proxy, Request, call, free_port};
use crate::support::{Sandbox, succeed};

pub const HUBS: [&str; 2] = ["operatorhub", "openshift"];
pub const PROJECT: &str = "operator";
pub const SUBMIT: &str = "submit --skip verify --format json";

pub struct Gitea {
    _server: Server,
    port: u16,
    /// All of olmship's requests pass through this.
    pub proxy: Proxy,
    pub token: String,
    pub owner_token: String,
    home: Sandbox,
}

fn program(home: &Sandbox, arguments: &str) -> Command {
    let work = home.path("../gitea");
    let mut command = home.program("gitea");
    command.arg("--work-path").arg(&work).arg("--config").arg(work.join("app.ini")).args(arguments.split(' '));
    command
}

fn create_account(home: &Sandbox, name: &str) -> String {
    let account = format!("--username {name} --email {name}@example.com");
    let create = format!("admin user create {account} --random-password --must-change-password=false --access-token");
    succeed(&mut program(home, &create)).split_whitespace().find(|word| word.len() == 40).unwrap().to_owned()
}

impl Gitea {
    pub fn start() -> Self {
        let home = Sandbox::empty().with_env("GITEA_I_AM_BEING_UNSAFE_RUNNING_AS_ROOT", true);
        let port = free_port();
        let proxy = Proxy::start(port);
        home.write(
            "../gitea/app.ini",
            include_str!("../../data/gitea.ini")
                .replace("PORT_OF_PROXY", &proxy.port.to_string())
                .replace("OWN_PORT", &port.to_string()),
        );
        succeed(&mut program(&home, "migrate"));
        let [owner_token, token] = ["hubs", "bot"].map(|name| create_account(&home, name));
        Self { _server: Server::listening(&mut program(&home, "web"), port), port, proxy, token, owner_token, home }
    }

    /// Creates one more account, and returns its token.
    pub fn add_account(&self, name: &str) -> String {
        create_account(&self.home, name)
    }

    /// Returns a token of the hubs' owner that may only read.
    pub fn read_only_token(&self) -> String {
        let create =
            "admin user generate-access-token --username hubs --token-name reader --scopes read:repository --raw";
        succeed(&mut program(&self.home, create)).split_whitespace().find(|word| word.len() == 40).unwrap().to_owned()
    }

    /// Returns the example, with its two hubs hosted on this server.
    pub fn example(&self) -> Sandbox {
        let project = Sandbox::example().with_env("GITHUB_TOKEN", &self.token);
        for hub in HUBS {
            self.host(&project, hub);
        }
        project
    }

    /// Creates a repository from the project's `example/hubs/<hub>`, and points the config at it.
    pub fn host(&self, project: &Sandbox, hub: &str) {
        self.as_owner("POST", "/user/repos", json!({"name": hub}));
        self.home.copy(&project.path(format!("example/hubs/{hub}")), hub);
        self.home.git(&format!("-C {hub} init"));
        self.push(hub, "hubs", "main");
        // Gitea processes a push after answering it, and a fork that is created before then stays broken.
        eventually(|| {
            (self.as_owner("GET", &format!("/repos/hubs/{hub}"), Value::Null)["empty"] == false).then_some(())
        });
        project.configure(
            &format!("/hubs/{hub}/repo"),
            json!(format!("http://127.0.0.1:{}/hubs/{hub}.git", self.proxy.port)),
        );
    }

    /// Pushes the project's commits to a new repository, which becomes its `origin`.
    pub fn host_project(&self, project: &Sandbox) {
        self.as_owner("POST", "/user/repos", json!({"name": PROJECT}));
        project.git(&format!("remote add origin {}", self.url("hubs", PROJECT)));
        project.git("push --set-upstream origin main");
    }

    /// Returns a checkout of the project like a CI job's: it cannot push, and git has no configured user.
    pub fn job(&self, revision: &str) -> Sandbox {
        let job = Sandbox::empty().with_env("OLMSHIP_TOKEN", &self.token);
        job.write("../home/.gitconfig", "");
        job.git(&format!("clone http://127.0.0.1:{}/hubs/{PROJECT}.git .", self.port));
        job.git(&format!("reset --hard {revision}"));
        job.with_env("GIT_AUTHOR_NAME", "Release Bot").with_env("GIT_AUTHOR_EMAIL", "bot@example.com")
    }

    fn url(&self, owner: &str, hub: &str) -> String {
        format!(
            "http://x:{}@127.0.0.1:{}/{owner}/{hub}.git",
            if owner == "bot" { &self.token } else { &self.owner_token },
            self.port
        )
    }

    fn push(&self, hub: &str, owner: &str, branch: &str) {
        for arguments in [
            "add --all",
            "commit --allow-empty --message change",
            &format!("push --force {} HEAD:refs/heads/{branch}", self.url(owner, hub)),
        ] {
            self.home.git(&format!("-C {hub} {arguments}"));
        }
    }

    /// Checks out a branch into the folder `hub` of the returned sandbox.
    pub fn checkout(&self, owner: &str, hub: &str, branch: &str) -> &Sandbox {
        self.home.git(&format!("-C {hub} fetch {} {branch}", self.url(owner, hub)));
        self.home.git(&format!("-C {hub} reset --hard FETCH_HEAD"));
        &self.home
    }

    /// Commits `edit` to a branch, as a person would.
    pub fn commit(&self, owner: &str, hub: &str, branch: &str, edit: impl FnOnce(&Sandbox)) {
        edit(self.checkout(owner, hub, branch));
        self.push(hub, owner, branch);
    }

    pub fn try_api(&self, token: &str, method: &str, path: &str, body: &Value) -> Result<Value, String> {
        let (status, answer) =
            call(self.port, method, &format!("/api/v1{path}"), &[("authorization", &format!("token {token}"))], body);
        if status < 300 { Ok(answer) } else { Err(format!("{method} {path}: {status} {answer}")) }
    }

    pub fn as_owner(&self, method: &str, path: &str, body: Value) -> Value {
        self.try_api(&self.owner_token, method, path, &body).unwrap()
    }

    pub fn as_bot(&self, method: &str, path: &str, body: Value) -> Value {
        self.try_api(&self.token, method, path, &body).unwrap()
    }

    /// Returns the releases of the project's repository, drafts included.
    pub fn releases(&self) -> Vec<Value> {
        self.as_owner("GET", &format!("/repos/hubs/{PROJECT}/releases?limit=50"), Value::Null)
            .as_array()
            .unwrap()
            .clone()
    }

    /// Returns the content of an entry of a release's `assets`.
    pub fn download(&self, asset: &Value) -> Vec<u8> {
        let path = format!("/attachments/{}", asset["uuid"].as_str().unwrap());
        let response = self.send_as_owner("GET", path, Vec::new());
        assert_eq!(&response[9..12], b"200");
        response[response.windows(4).position(|window| window == b"\r\n\r\n").unwrap() + 4..].to_vec()
    }

    /// Adds an asset to a release, as another tool would.
    pub fn attach(&self, release: &Value, name: &str, content: &str) {
        let path = format!("/api/v1/repos/hubs/{PROJECT}/releases/{}/assets?name={name}", release["id"]);
        assert_eq!(&self.send_as_owner("POST", path, content.into())[9..12], b"201");
    }

    fn send_as_owner(&self, method: &str, path: String, body: Vec<u8>) -> Vec<u8> {
        let headers = vec![("authorization".to_owned(), format!("token {}", self.owner_token))];
        Request { method: method.to_owned(), path, headers, body }.send(self.port).unwrap()
    }

    pub fn open_pulls(&self, hub: &str) -> Vec<Value> {
        self.as_owner("GET", &format!("/repos/hubs/{hub}/pulls?state=open&limit=50"), Value::Null)
            .as_array()
            .unwrap()
            .clone()
    }

    /// Merges the hub's one open pull request, once Gitea has found it mergeable.
    pub fn merge(&self, hub: &str) {
        let [pull] = &self.open_pulls(hub)[..] else { panic!("{hub} has not exactly one open pull request") };
        eventually(|| {
            self.try_api(
                &self.owner_token,
                "POST",
                &format!("/repos/hubs/{hub}/pulls/{}/merge", pull["number"]),
                &json!({"Do": "squash"}),
            )
            .ok()
        });
    }

    pub fn close(&self, hub: &str) {
        for pull in self.open_pulls(hub) {
            self.as_owner("PATCH", &format!("/repos/hubs/{hub}/pulls/{}", pull["number"]), json!({"state": "closed"}));
        }
    }

    /// Asserts that the hub has one open pull request with one commit, and returns the text of that commit.
    #[track_caller]
    pub fn assert_one_pull_of_one_commit(&self, hub: &str) -> String {
        let [pull] = &self.open_pulls(hub)[..] else {
            panic!("{hub} has {} open pull requests", self.open_pulls(hub).len())
        };
        let base =
            self.as_owner("GET", &format!("/repos/hubs/{hub}/branches/main"), Value::Null)["commit"]["id"].clone();
        let tree = self.checkout(
            pull["head"]["repo"]["owner"]["login"].as_str().unwrap(),
            hub,
            pull["head"]["ref"].as_str().unwrap(),
        );
        assert_eq!(tree.git(&format!("-C {hub} rev-parse HEAD^")), base);
        tree.git(&format!("-C {hub} cat-file commit HEAD"))
    }
}
