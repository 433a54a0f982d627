//! `kenaz serve` on a free port of the loopback interface.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde::de::DeserializeOwned;

pub struct Server {
    pub address: String,
    pub process: Child,
    /// All that it has logged before it listens.
    pub greeting: String,
}

impl Server {
    /// `sink` is given each later line of the log.
    pub fn logging_to(kenaz: &mut Command, sink: fn(String)) -> Self {
        let mut process = kenaz.args(["serve", "--listen", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn().unwrap();
        let (mut log, mut greeting) = (BufReader::new(process.stderr.take().unwrap()), String::new());
        while !greeting.contains("http://") && log.read_line(&mut greeting).unwrap() > 0 {}
        std::thread::spawn(move || log.lines().map_while(Result::ok).for_each(sink));
        let address = greeting.split(' ').find_map(|word| word.strip_prefix("http://")).expect(&greeting).to_owned();
        Self { address, process, greeting }
    }

    /// Gives the status and the body, which must be JSON.
    pub fn exchange<T: DeserializeOwned>(&self, method: &str, path: &str, token: Option<&str>, body: &str) -> (u16, T) {
        let agent: ureq::Agent = ureq::config::Config::builder().http_status_as_error(false).proxy(None).build().into();
        let mut request = ureq::http::Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        if let Some(token) = token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let mut reply = agent.run(request.body(body).unwrap()).unwrap();
        assert_eq!(reply.headers()["content-type"], "application/json");
        (reply.status().as_u16(), serde_json::from_reader(BufReader::new(reply.body_mut().as_reader())).unwrap())
    }

    pub fn stop(&mut self) -> ExitStatus {
        if self.process.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&self.process), Signal::TERM).unwrap();
        }
        self.process.wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}
