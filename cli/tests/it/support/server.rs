use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

#[derive(Clone, Debug)]
pub struct Request {
    /// The first line and the headers.
    pub head: String,
    pub body: String,
}

/// A web server on loopback, which lives as long as the tests do.
pub struct Server {
    pub port: u16,
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// `answer` writes all of a reply, and returns whether the connection can take another request.
    pub fn start(
        answer: impl Fn(&Request, &mut TcpStream) -> io::Result<bool> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let (requests, answer) = (Arc::new(Mutex::new(Vec::new())), Arc::new(answer));
        let seen = requests.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (seen, answer) = (seen.clone(), answer.clone());
                thread::spawn(move || -> io::Result<()> {
                    stream.set_nodelay(true)?;
                    let mut input = BufReader::new(stream.try_clone()?);
                    while let Some(request) = read_request(&mut input) {
                        seen.lock().unwrap().push(request.clone());
                        if !answer(&request, &mut stream)? {
                            break;
                        }
                    }
                    Ok(())
                });
            }
        });
        Self { port, url: format!("http://127.0.0.1:{port}"), requests }
    }

    /// `answer` gives the status and the body. A body that starts with `data:` is an event stream.
    pub fn answering(answer: impl Fn(&Request) -> (u16, String) + Send + Sync + 'static) -> Self {
        Self::start(move |request, stream| {
            let (status, body) = answer(request);
            let kind =
                if body.starts_with("data:") { "text/event-stream" } else { "application/json" };
            let head = format!(
                "HTTP/1.1 {status} X\r\ncontent-type: {kind}\r\ncontent-length: {}",
                body.len()
            );
            stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).map(|()| true)
        })
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(input: &mut impl BufRead) -> Option<Request> {
    let lines =
        Vec::from_iter(input.lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let length = lines
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let body = io::read_to_string(input.take(length.unwrap_or(0))).ok()?;
    (!lines.is_empty()).then(|| Request { head: lines.join("\n"), body })
}
