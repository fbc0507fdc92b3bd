import { describe, expect, test } from "vitest";
import { mask } from "../../src/map/mask.js";

// Put together here, so that secret scanners do not take this file for a leak.
const key = (prefix: string, length = 36) => prefix + "a1B2".repeat(length / 4);
const pem = (edge: string) => `-----${edge} RSA PRIVATE ${"KEY"}-----`;

describe("mask", () => {
  test.each([
    ["postgres://app:hunter2@db/x", "postgres://█@db/x"],
    ["https://app:p@ss@host/a@b", "https://█@host/a@b"],
    ["amqp://app:pa/ss#1@mq:5672", "amqp://█@mq:5672"],
    ["https://h/p?q=1&access_token=abc&page=2#top", "https://h/p?q=1&access_token=█&page=2#top"],
    ["https://h/?sv=1&sig=a%2Fb&X-Amz-Signature=ff&key=k", "https://h/?sv=1&sig=█&X-Amz-Signature=█&key=█"],
    ["https://hooks.slack.com/services/T0/B0/xyz now", "https://hooks.slack.com/services/█ now"],
    ["curl -H 'Authorization: Bearer abcdef' h", "curl -H 'Authorization: Bearer █' h"],
    ['{"Authorization":"Custom abc def"}', '{"Authorization":"█"}'],
    ["Authorization: 9f8e7d6c", "Authorization: █"],
    ["Authorization: Custom 9f8e7d6c", "Authorization: Custom █"],
    ['Authorization: Digest username="a", response="b"', "Authorization: █"],
    ["Cookie: sid=abc; theme=dark", "Cookie: █"],
    ["sent Bearer mF_9.B5f-4.1JqM.", "sent Bearer █."],
    ["sent Bearer correct-horse", "sent Bearer █"],
    ["the bearer token abc123 leaked", "the bearer token █ leaked"],
    ["MAPS_KEY=abc ./run", "MAPS_KEY=█ ./run"],
    ['{"password":["a b"]}', '{"password":["█"]}'],
    ["sent Basic dXNlcjpwYXNz", "sent Basic █"],
    ["DB_PASSWORD=p&s;s,w0rd next", "DB_PASSWORD=█ next"],
    ["password: swordfish, then", "password: █, then"],
    ["password=the", "password=█"],
    ["AWS_SECRET_ACCESS_KEY = wJal/rXUt+nFEMI", "AWS_SECRET_ACCESS_KEY = █"],
    ["the API key: abc123.", "the API key: █."],
    ['{"api_key": "a \\" b", "n": 1}', '{"api_key": "█", "n": 1}'],
    ['{"token":12345,"clientSecret":"a b"}', '{"token":█,"clientSecret":"█"}'],
    ['"{\\"password\\":\\"a b\\"}"', '"{\\"password\\":\\"█\\"}"'],
    ["password='never closed", "password='█'"],
    ["login --password hunter2 --api-key=abc --token 'a b' -v", "login --password █ --api-key=█ --token '█' -v"],
    ["curl -u admin:hunter2 h", "curl -u admin:█ h"],
    ["mysql -u root -phunter2 db", "mysql -u root -p█ db"],
    ["the password is hunter2.", "the password is █."],
    ["got eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln-_x ok", "got █ ok"],
    [`a ${pem("BEGIN")}\nMIIE\nabc\n${pem("END")} b`, "a █ b"],
    [`a ${pem("BEGIN")}\nMIIE`, "a █"],
    [`private_key: ${pem("BEGIN")}\nMIIE\n${pem("END")}`, "private_key: █"],
    [`id ${"AKIA"}IOSFODNN7EXAMPLE.`, "id █."],
    ...[
      "ghp_",
      "github_pat_",
      "glpat-",
      "xoxb-",
      "sk-",
      "sk-proj-",
      "sk-ant-api03-",
      "AIza",
      "ya29.",
      "sk_live_",
      "whsec_",
      "npm_",
      "hf_",
    ].map((prefix) => [`found (${key(prefix)})`, "found (█)"]),
  ])("masks %s", (text, expected) => {
    expect(mask(text)).toBe(expected.replaceAll("█", "[REDACTED]"));
  });

  test.each([
    "The command would print a password or a secret to the log.",
    "Missing token: the request has no bearer token.",
    "Basic authentication is not allowed; use Bearer authentication.",
    "Denied by authorization: user lacks the role",
    "The password is too weak, and the --password flag is not allowed.",
    "max_tokens=4096 token_count: 12 bypass=1 Checks that pass: lint",
    "https://example.com:8443/users/@me?page=2&monkey=1&email=a@b.example",
    "git@github.com:acme/repo.git",
    "task-list-for-the-next-sprint and risk-assessment-of-the-quarter",
    `sha256:${"ab".repeat(32)} 6b1f2c9e-4d7a-4e3b-8a51-9c0d2e7f1a36`,
  ])("leaves alone: %s", (text) => {
    expect(mask(text)).toBe(text);
  });

  test.each([
    "a",
    ".",
    " ",
    "://",
    "://a:",
    "token=",
    'token="\\',
    "token=...",
    "?a_",
    "-",
    "--token ",
    "eyJ",
    "eyJa.",
    "sk-",
    "Bearer ",
    "basic ",
    "mysql ",
    "-u ",
    "password ",
    "authorization:",
    pem("BEGIN"),
    "\\",
  ])("takes linear time on a run of %j", (unit) => {
    const run = unit.repeat(1_000_000 / unit.length);
    const started = performance.now();
    for (const lead of ["=", "password=", 'password="', "Bearer ", "x://"]) mask(lead + run);
    // Quadratic time would take minutes.
    expect(performance.now() - started).toBeLessThan(15_000);
  });

  test.each(["password=", 'password="', "Bearer ", "sk-", "eyJa.b.", "?key="])("masks 16 MB after %s", (lead) => {
    expect(mask(lead + "a".repeat(16_000_000)).length).toBeLessThan(32);
  });
});
