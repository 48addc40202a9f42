use std::{collections::HashMap, io::Write, net::TcpStream};

use super::{Background, Project, process::PATIENCE};

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    pub body: String,
}

/// Sends no header but the given lines. HTTP/1.0 keeps the body out of chunks.
pub fn get(address: &str, path: &str, headers: &[&str]) -> Reply {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
    stream.write_all(format!("GET {path} HTTP/1.0\r\n{headers}\r\n").as_bytes()).unwrap();
    let text = std::io::read_to_string(stream).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    let fields = head.lines().skip(1).map(|line| line.split_once(": ").unwrap());
    Reply {
        status: head.split(' ').nth(1).unwrap().parse().unwrap(),
        headers: fields.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect(),
        body: body.to_owned(),
    }
}

/// A `thunderjar view` process.
pub struct Dashboard {
    _view: Background,
    pub address: String,
    pub token: String,
}

impl Dashboard {
    pub fn start(project: &Project) -> Self {
        let view = project.start("view --port 0");
        view.wait_to_say("Ctrl-C");
        let printed = view.printed();
        let url = printed.lines().next().unwrap().strip_prefix("http://").unwrap();
        let (address, token) = url.split_once("/?token=").unwrap();
        Self { _view: view, address: address.to_owned(), token: token.to_owned() }
    }
}

pub fn with_token(page: &str, token: &str) -> String {
    format!("{page}{}token={token}", if page.contains('?') { '&' } else { '?' })
}
