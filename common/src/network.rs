//! What a run may reach, and how well that was enforced.

use std::{borrow::Cow, fmt, net::IpAddr, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use thunderjar_proto::{Wire, wire::Text};
use url::{Host, Url};

use crate::{ids::InvalidText, result::SandboxKind};

const LOCALHOST: &str = "localhost";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Wire)]
#[serde(rename_all = "lowercase")]
pub enum NetworkKind {
    /// The run had a network of its own.
    Sealed,
    /// It shared the machine's, with the ports of the web and of git closed.
    Restricted,
    Open,
}

impl NetworkKind {
    /// The best that this sandbox can do, on a kernel that is new enough.
    pub fn best_under(sandbox: SandboxKind) -> Self {
        match sandbox {
            SandboxKind::Bubblewrap => Self::Sealed,
            SandboxKind::Landlock => Self::Restricted,
            SandboxKind::None => Self::Open,
        }
    }
}

impl fmt::Display for NetworkKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// In JSON it is `"open"` or `{ "allow": [...] }`.
#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Network {
    pub is_open: bool,
    pub allow: Vec<HostRule>,
}

impl Network {
    pub fn open() -> Self {
        Self { is_open: true, allow: Vec::new() }
    }

    /// Whether it lets nothing through.
    pub fn is_closed(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct AllowList {
    #[serde(default)]
    allow: Vec<HostRule>,
}

impl Serialize for Network {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.is_open {
            true => to.serialize_str("open"),
            false => AllowList { allow: self.allow.clone() }.serialize(to),
        }
    }
}

impl<'de> Deserialize<'de> for Network {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Network;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(r#""open", or { allow: ["docs.example.com"] }"#)
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Network, E> {
                let invalid = || E::invalid_value(de::Unexpected::Str(text), &self);
                (text == "open").then(Network::open).ok_or_else(invalid)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Network, A::Error> {
                let list = AllowList::deserialize(de::value::MapAccessDeserializer::new(map))?;
                Ok(Network { is_open: false, allow: list.allow })
            }
        }
        from.deserialize_any(Visitor)
    }
}

impl JsonSchema for Network {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Network".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let allow = json_schema!({ "type": "array", "items": { "type": "string" } });
        json_schema!({
            "tsType": r#""open" | { allow: string[] }"#,
            "anyOf": [
                { "const": "open" },
                { "type": "object", "properties": { "allow": allow }, "additionalProperties": false },
            ],
        })
    }
}

/// A host, or with `*.` all below one, on one port or on any.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostRule {
    is_wildcard: bool,
    /// As a URL has it: in lower case and ASCII, and an IPv6 address in brackets.
    host: String,
    port: Option<u16>,
}

impl HostRule {
    /// For just the server at `url`. Every spelling of loopback becomes `localhost`.
    pub fn of_url(url: &Url) -> Option<Self> {
        Some(Self::exact(&url.host()?.to_owned(), Some(url.port_or_known_default()?)))
    }

    fn exact(host: &Host, port: Option<u16>) -> Self {
        let host = match host.to_string().trim_end_matches('.') {
            "127.0.0.1" | "[::1]" | "0.0.0.0" => LOCALHOST.to_owned(),
            other => other.to_owned(),
        };
        Self { is_wildcard: false, host, port }
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn port(&self) -> Option<u16> {
        self.port
    }

    /// The port on the worker's loopback that it names.
    pub fn local_port(&self) -> Option<u16> {
        self.port.filter(|_| self.host == LOCALHOST)
    }

    /// `server` comes from [`Self::of_url`].
    pub fn covers(&self, server: &Self) -> bool {
        let front = server.host.strip_suffix(&self.host);
        front.is_some_and(|it| if self.is_wildcard { it.ends_with('.') } else { it.is_empty() })
            && self.port.is_none_or(|port| Some(port) == server.port)
    }

    /// Whether a name that it covers may lead to this address. Others choose what a name leads to,
    /// so the worker's own services and a cloud's metadata are open only where they are meant.
    pub fn may_lead_to(&self, address: IpAddr, port: u16) -> bool {
        let address = address.to_canonical();
        let is_metadata = match address {
            IpAddr::V4(address) => {
                address.is_link_local() || address.octets() == [100, 100, 100, 200]
            }
            IpAddr::V6(address) => {
                address.is_unicast_link_local() || address.segments()[..2] == [0xfd00, 0xec2]
            }
        };
        match self.host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(named) => named.to_canonical() == address,
            _ if address.is_loopback() || address.is_unspecified() => {
                !self.is_wildcard && (self.port.is_some() || [80, 443].contains(&port))
            }
            _ => !is_metadata,
        }
    }

    /// As a user would write it, with no port where that is the web's.
    pub fn shortened(&self) -> Self {
        let is_web = |port: &u16| [80, 443].contains(port) && self.host != LOCALHOST;
        Self { port: self.port.filter(|port| !is_web(port)), ..self.clone() }
    }

    /// The line of a config that allows these.
    pub fn line_for<'a>(rules: impl IntoIterator<Item = &'a Self>) -> String {
        let quoted = Vec::from_iter(rules.into_iter().map(|rule| format!("\"{rule}\"")));
        format!("network: {{ allow: [{}] }}", quoted.join(", "))
    }
}

impl FromStr for HostRule {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        let parse = || {
            let (is_wildcard, rest) =
                text.strip_prefix("*.").map_or((false, text), |it| (true, it));
            let (host, port) = match rest.rsplit_once(':').filter(|_| !rest.ends_with(']')) {
                Some((host, port)) => (host, Some(port.parse().ok().filter(|&port| port > 0)?)),
                None => (rest, None),
            };
            let parsed = Host::parse(host).ok()?;
            let rule = Self { is_wildcard, ..Self::exact(&parsed, port) };
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:[]".contains(&byte);
            let fits = match parsed {
                _ if rule.host == LOCALHOST => port.is_some() && !is_wildcard,
                Host::Domain(_) => !rule.host.split('.').any(str::is_empty),
                _ => !is_wildcard,
            };
            (fits && rule.host.len() <= 253 && rule.host.bytes().all(is_plain)).then_some(rule)
        };
        let rule = "a name with no scheme or path, like docs.example.com, *.example.com or localhost:11434";
        parse().ok_or_else(|| InvalidText::new("host", text, rule))
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_wildcard { "*." } else { "" }, self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl TryFrom<String> for HostRule {
    type Error = InvalidText;

    fn try_from(text: String) -> Result<Self, InvalidText> {
        text.parse()
    }
}

impl From<HostRule> for String {
    fn from(rule: HostRule) -> Self {
        rule.to_string()
    }
}

impl Text for HostRule {
    fn write_text(&self, out: &mut Vec<u8>) {
        out.extend(self.to_string().as_bytes());
    }

    fn from_text(text: &str) -> Result<Self, impl fmt::Display> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(text: &str) -> HostRule {
        text.parse().unwrap()
    }

    #[test]
    fn a_rule_covers_its_hosts_however_they_are_spelled_and_no_other() {
        for (text, url, covers) in [
            ("Docs.Example.com", "https://docs.example.com./a", true),
            ("example.com", "https://docs.example.com", false),
            ("example.com", "https://notexample.com", false),
            ("*.example.com", "http://a.b.example.com:8080", true),
            ("*.example.com", "https://example.com", false),
            ("*.example.com", "https://notexample.com", false),
            ("example.com:8443", "https://example.com", false),
            ("bücher.example", "https://xn--bcher-kva.example", true),
            ("127.0.0.1:11434", "http://[::1]:11434", true),
            ("localhost:11434", "http://2130706433:22", false),
        ] {
            let server = HostRule::of_url(&url.parse().unwrap()).unwrap();
            assert_eq!(rule(text).covers(&server), covers, "{text} {url}");
        }
        for text in
            ["", "*", "*.", "a.*.b", "https://a.b", "a.b/c", "localhost", "a.b:0", "*.1.2.3.4"]
        {
            assert!(text.parse::<HostRule>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_name_leads_to_the_worker_or_to_metadata_only_where_that_is_meant() {
        for (text, address, port, may) in [
            ("*.example.com", "10.0.0.7", 443, true),
            ("*.example.com", "127.0.0.1", 443, false),
            ("*.example.com", "::ffff:127.0.0.1", 443, false),
            ("app.test", "127.0.0.1", 80, true),
            ("app.test", "127.0.0.1", 5432, false),
            ("app.test", "169.254.1.1", 80, false),
            ("169.254.1.1", "169.254.1.1", 80, true),
        ] {
            assert_eq!(
                rule(text).may_lead_to(address.parse().unwrap(), port),
                may,
                "{text} {address}"
            );
        }
    }
}
