//! The dashboard's guard and routes, over plain HTTP. `cli/tests/python` has it in a browser.

use serde_json::Value;

use crate::{
    samples::two_agents,
    support::{Dashboard, Project, Reply, get, with_token},
};

/// A dashboard on the results of [`two_agents`].
struct Site {
    dashboard: Dashboard,
    project: Project,
    results: Vec<Value>,
}

impl Site {
    fn start() -> Self {
        let project = two_agents();
        Self { dashboard: Dashboard::start(&project), results: project.results(), project }
    }

    fn ids(&self, outcome: &str) -> Vec<&str> {
        let results = self.results.iter().filter(|result| result["outcome"] == outcome);
        results.map(|result| result["id"].as_str().unwrap()).collect()
    }

    /// An address of each route, and the status that it has for one who is admitted.
    fn routes(&self) -> [(String, u16); 8] {
        let id = self.ids("PASS")[0];
        [
            ("/".into(), 200),
            ("/compare?experiment=e".into(), 200),
            ("/runs".into(), 200),
            (format!("/run?id={id}"), 200),
            (format!("/download?id={id}&part=patch"), 200),
            ("/style.css".into(), 200),
            ("/script.js".into(), 200),
            ("/absent".into(), 404),
        ]
    }

    /// Every reply must have the security headers, whether it is a page, an error or a refusal.
    #[track_caller]
    fn request(&self, path: &str, headers: &[&str]) -> Reply {
        let reply = get(&self.dashboard.address, path, headers);
        for (name, part) in [
            ("content-security-policy", "default-src 'none'; script-src 'self';"),
            ("content-security-policy", "frame-ancestors 'none'"),
            ("x-content-type-options", "nosniff"),
            ("referrer-policy", "no-referrer"),
            ("cross-origin-resource-policy", "same-origin"),
            ("cache-control", "no-store"),
        ] {
            let has_it = reply.headers.get(name).is_some_and(|value| value.contains(part));
            assert!(has_it, "{path} lacks {name}: {part}\n{reply:#?}");
        }
        reply
    }

    fn host(&self) -> String {
        format!("Host: {}", self.dashboard.address)
    }

    #[track_caller]
    fn open(&self, page: &str) -> Reply {
        self.request(&with_token(page, &self.dashboard.token), &[&self.host()])
    }

    /// As `name=value`.
    fn cookie(&self) -> String {
        self.open("/").headers["set-cookie"].split(';').next().unwrap().to_owned()
    }

    /// The body of a page that must have this status and type, and each of `texts`.
    #[track_caller]
    fn shows(&self, page: &str, status: u16, kind: &str, texts: &[&str]) -> String {
        let reply = self.open(page);
        assert_eq!(reply.status, status, "{page}: {reply:#?}");
        assert!(reply.headers["content-type"].starts_with(kind), "{page}: {reply:#?}");
        for text in texts {
            assert!(reply.body.contains(text), "{page} lacks {text:?}:\n{}", reply.body);
        }
        assert!(!reply.body.contains(&self.dashboard.token), "{page} gives the token away");
        reply.body
    }
}

/// The whole body is compared, so it can hold no data.
#[track_caller]
fn assert_refused(reply: &Reply, (status, body): (u16, &str), what: impl std::fmt::Debug) {
    assert_eq!((reply.status, &*reply.body), (status, body), "{what:?}");
    assert_eq!(reply.headers.get("set-cookie"), None, "{what:?}");
}

const NO_TOKEN: (u16, &str) = (
    401,
    "Open the address that `thunderjar view` printed, with its token. After that, this link works too.\n",
);
const FOREIGN_HOST: (u16, &str) = (403, "This dashboard answers only at 127.0.0.1 or localhost.\n");

#[test]
fn every_route_refuses_a_missing_or_wrong_token() {
    let site = Site::start();
    let (host, cookie, token) = (site.host(), site.cookie(), &site.dashboard.token);
    let (name, _) = cookie.split_once('=').unwrap();
    let of_another = Dashboard::start(&site.project).token;
    for (page, _) in site.routes() {
        assert_refused(&site.request(&page, &[&host]), NO_TOKEN, &page);
        for wrong in ["", &token[..token.len() - 1], &format!("{token}0"), &of_another] {
            let in_address = site.request(&with_token(&page, wrong), &[&host]);
            assert_refused(&in_address, NO_TOKEN, (&page, wrong));
            let in_cookie = site.request(&page, &[&host, &format!("Cookie: {name}={wrong}")]);
            assert_refused(&in_cookie, NO_TOKEN, (&page, wrong));
        }
        let misnamed = site.request(&page, &[&host, &format!("Cookie: thunderjar-1={token}")]);
        assert_refused(&misnamed, NO_TOKEN, &page);
    }
}

#[test]
fn the_token_sets_a_cookie_that_admits_to_every_route() {
    let site = Site::start();
    let (_, port) = site.dashboard.address.split_once(':').unwrap();
    let cookie = format!("thunderjar-{port}={}", site.dashboard.token);
    for (page, status) in site.routes() {
        let entered = site.open(&page);
        assert_eq!(entered.status, status, "{page}");
        assert_eq!(
            entered.headers["set-cookie"],
            format!("{cookie}; Path=/; HttpOnly; SameSite=Lax")
        );
        // A browser sends the cookies of other ports along.
        let among_others = format!("Cookie: thunderjar-1=other; {cookie}; theme=dark");
        let again = site.request(&page, &[&site.host(), &among_others]);
        assert_eq!(again.status, status, "{page}");
        assert_eq!(again.headers["content-type"], entered.headers["content-type"], "{page}");
    }
}

#[test]
fn a_foreign_host_is_refused_even_with_the_token() {
    let site = Site::start();
    let cookie = format!("Cookie: {}", site.cookie());
    for (page, status) in site.routes() {
        let path = with_token(&page, &site.dashboard.token);
        for host in ["other.test", "localhost.other.test", "127.0.0.1.test", "a@localhost", ""] {
            let reply = site.request(&path, &[&format!("Host: {host}"), &cookie]);
            assert_refused(&reply, FOREIGN_HOST, (&page, host));
        }
        assert_refused(&site.request(&path, &[&cookie]), FOREIGN_HOST, &page);
        // Through a tunnel, the port is another.
        for host in ["localhost", "localhost:8000", "127.0.0.1:8000", "[::1]:8000"] {
            let reply = site.request(&path, &[&format!("Host: {host}")]);
            assert_eq!(reply.status, status, "{page} at {host}");
        }
    }
}

#[test]
fn each_page_shows_the_stored_results() {
    let site = Site::start();
    let page = |page: &str, texts: &[&str]| site.shows(page, 200, "text/html", texts);
    let (passed, failed) = (site.ids("PASS"), site.ids("FAIL"));
    assert_eq!((passed.len(), failed.len()), (2, 2));

    let batch = site.results[0]["batchId"].as_str().unwrap();
    page("/", &["1 experiment", "href=\"/compare?experiment=e\"", batch, "4 of 4"]);
    for scope in ["experiment=e", &format!("batch={batch}")] {
        page(&format!("/compare?{scope}&baseline=bad"), &["good against bad", "+100 points"]);
    }
    page("/runs?experiment=e", &[&["4 runs"], &passed[..], &failed].concat());
    let failures = page("/runs?experiment=e&outcome=FAIL", &failed);
    assert!(passed.iter().all(|id| !failures.contains(id)), "{failures}");

    let (good, bad) = (passed[0], failed[0]);
    assert!(!page(&format!("/run?id={good}"), &["PASS · t", "answer"]).contains("again"));
    page(&format!("/run?id={good}&part=log"), &["done well"]);
    page(&format!("/run?id={good}&id={bad}"), &["PASS · t | FAIL · t", "again"]);
}

#[test]
fn downloads_are_whole_and_the_style_and_script_are_served() {
    let site = Site::start();
    let result = &site.results[0];
    let id = result["id"].as_str().unwrap();
    for part in ["patch", "log"] {
        let page = format!("/download?id={id}&part={part}");
        let body = site.shows(&page, 200, "application/octet-stream", &["answer"]);
        assert_eq!(body, site.project.show(result, part));
        let disposition = format!("attachment; filename=\"{id}.{part}\"");
        assert_eq!(site.open(&page).headers["content-disposition"], disposition);
    }
    site.shows("/", 200, "text/html", &["href=\"/style.css\"", "src=\"/script.js\""]);
    site.shows("/style.css", 200, "text/css", &[".card"]);
    site.shows("/script.js", 200, "text/javascript", &["addEventListener"]);
}

#[test]
fn an_address_that_leads_nowhere_says_why() {
    let site = Site::start();
    let id = site.ids("PASS")[0];
    for (page, status, reason) in [
        ("/absent", 404, "the dashboard has no such page"),
        ("/compare", 400, "names no experiment, batch or task"),
        ("/compare?experiment=absent", 404, "no stored result"),
        ("/runs?outcome=MAYBE", 400, "a bad `outcome`"),
        ("/run", 400, "give the id of one run"),
        ("/run?id=0000000000000000", 404, "0000000000000000"),
        (&format!("/download?id={id}"), 400, "needs an `id` and a `part`"),
        (&format!("/download?id={id}&part=transcript"), 404, "has no transcript"),
    ] {
        site.shows(page, status, "text/html", &[reason]);
    }
}
