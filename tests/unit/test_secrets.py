import pytest
from support import AWS_KEY, store_bytes

from thoughtline import Memory

SECRETS = [
    ("aws-access-key", "the key {} is for S3", AWS_KEY),
    ("url-password", "postgresql://app:{}@db.example/app", "s3cr3t!pw"),
    ("url-password", "redis://:{}@cache", "p@ss-word"),
    ("github-token", "use {}.", "ghp_" + "a1B2" * 9),
    ("api-key", "OPENAI_API_KEY={}", "sk-proj-" + "Zx9" * 12),
    ("password", "the admin password is {}", "hunter22"),
    ("password", 'DB_PASSWORD="{}"', "correct horse"),
    ("secret", "aws_secret_access_key = {}", "wJ4lr/XU" * 5),
    ("authorization", "Authorization: Bearer {}", "abc123" * 5),
    (
        "private-key",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
        "MIIE" * 16,
    ),
]


@pytest.mark.on("sqlite")
@pytest.mark.parametrize(("kind", "template", "secret"), SECRETS, ids=[s[0] for s in SECRETS])
def test_a_secret_is_masked_and_the_reply_says_so(plain, kind, template, secret):
    thought = plain.capture(template.format(secret))
    assert secret not in thought.content and f"[masked:{kind}]" in thought.content
    assert thought.masked == (kind,)


@pytest.mark.on("sqlite")
@pytest.mark.parametrize(
    "text",
    [
        "Fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "Request 123e4567-e89b-12d3-a456-426614174000 failed",
        "The password is required, and the token is short-lived.",
        "The token is base64-encoded, and the password is SHA-256 hashed",
        "The secret for prod is db-creds-v2 in Vault",
        "The design token is color-primary-500",
        "connect(password=db_password)",
        'The first-pass is "good enough"',
        "password: str\nPWD=/home/ana\nPRIMARY_KEY=user_id",
        "Pass --password or --token to log in",
        "API_KEY=$MY_KEY and password: <your password>",
        "The password is stored in the vault",
        "The password is sent via email separately.\npassphrase: see vault",
        "- name: HOST\n  value: postgres\n- name: DB_PASSWORD\n  valueFrom: vault",
        "The password is case-sensitive, and the password is 12-64 characters long.",
        "Send a password reset link. Set the password to something long.",
        "passphrase: the words that unlock the key",
        "The password is checked twice every single night.",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef: db",
        "- name: DB_PASSWORD\n  value: ${DB_PASSWORD}",
        "| Option | Type |\n|---|---|\n| password | string |\n| hostname | string |",
        "| Service | Password |\n|---|---|\n| mail | in the vault |\n| wiki | n/a |",
        "connect(\n    user, password,\n    host, port,\n)",
        "hostname:port:database:username:password and fe80:1234:abcd:ef01:2345:6789",
        "redis-cli -a $REDIS_PASSWORD ping && docker run -p 8080:80 shop",
        "See https://example.com:8443/a@b and sk-learn-compatible-estimators",
    ],
)
def test_what_only_looks_secret_stays(plain, text):
    thought = plain.capture(text)
    assert (thought.content, thought.masked) == (text, ())


def test_no_field_lets_a_secret_reach_the_file_or_the_provider(endpoint, db):
    with Memory.open(**endpoint.settings) as memory:
        everywhere = dict.fromkeys(["author", "thread", "source", "reason"], AWS_KEY)
        metadata = {"deep": [AWS_KEY], "password": "swordfish"}
        thought = memory.capture(
            f"key {AWS_KEY}", topics=[AWS_KEY], metadata=metadata, **everywhere
        )
        memory.revise(thought.id, content=f"new key {AWS_KEY}", reason=AWS_KEY)
        memory.recall(f"who has {AWS_KEY}?")
        seen = (store_bytes(db) + str(endpoint.requests).encode()).lower()
    assert len(endpoint.requests) == 3
    assert AWS_KEY.lower().encode() not in seen and b"swordfish" not in seen


def test_masking_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("THOUGHTLINE_MASK_SECRETS", "off")
    with Memory.open(embedding_model="none") as memory:
        assert memory.capture(AWS_KEY).content == AWS_KEY


@pytest.mark.on("sqlite")
@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("env:\n  DB_PASSWORD: {}\n  PORT: 1", "postgres"),
        ("PASSWORD = {}", "swordfish"),
        ("my password is {}", "1234qwer"),
        ('password="{}"', "yourdog99"),
        ("DB_PASSWORD={}", "$uperS3cret!"),
        ("AWS_SECRET_ACCESS_KEY={}", "/Jalr7XUtnFEMI/K7MDENG"),
        ("The wifi password is {}", "Tr0ub4dor(3"),
        ("Server=x;Uid=sa;Pwd={};", "S3cretPass1"),
        ("SECRET_KEY_BASE={}", "9f8e7d6c5b4a"),
        ("OPENAI_KEY={}", "a1b2c3d4e5f6"),
        ("login --db-password {} --verbose", "hunter22"),
        ("mysql -u root -p{} shop", "hunter22"),
        ("curl -s -u admin:{} localhost", "hunter22"),
        ("<password>{}</password>", "swordfish"),
        ("| password | {} |", "Xk29fjq8zP"),
        ("postgres://u:{}@h/db", "p@ss/w0rd"),
        ("The password is {}.", "blue-Tiger-42"),
        ("The password to the guest network is {}", "maple-otter-lantern"),
        ("Log in as ana with password {}, then wait.", "blue-Tiger-42"),
        ("I changed the password to {} today", "Winter2031!"),
        ("machine ftp.example login ana password {}", "s3cretly"),
        ("CREATE ROLE app WITH PASSWORD '{}';", "swordfish"),
        ("CREATE USER app IDENTIFIED BY '{}';", "swordfish"),
        ("The password is {}.", "blue-Tiger"),
        ("Password:\n{}", "blue-Tiger-42"),
        ("passphrase: {}, as before", "open the pod bay doors"),
        ("- value: {}\n  name: DB_PASSWORD", "swordfish"),
        ("user, password\nana, {}", "swordfish"),
        ("requirepass {}", "f00bared77"),
        ("passphrase: {}\nport: 22", "correct horse battery staple"),
        ("My passphrase is {}. Keep it safe.", "velvet anchor mango drift"),
        (
            "env:\n  - name: DB_PASSWORD\n    value: {}\n  - name: PORT\n    value: 5432",
            "swordfish",
        ),
        ('[{{"name": "API_TOKEN", "value": "{}"}}]', "a1b2c3d4e5f6"),
        ('<add key="SmtpPassword" value="{}"/>', "swordfish"),
        ("| Host | Password | Note |\n|---|---|---|\n| db | `{}` | staging |", "swordfish"),
        ("user,password,role\nana,{},admin", "swordfish"),
        ("USER   API KEY\nana    {}", "a1b2c3d4e5f6"),
        ("db.example:5432:shop:app:{}", "swordfish"),
        ("echo '*:*:*:app:{}' >> ~/.pgpass", "sword\\:fish"),
        ("redis-cli -h cache -a {} ping", "swordfish"),
        ("sshpass -p '{}' ssh -p 2222 host", "sword fish"),
        ("docker login \\\n  -u ana -p {} registry.example", "swordfish"),
        ("openssl rsa -in key.pem -passin pass:{}", "swordfish"),
    ],
)
def test_secrets_as_people_paste_them(plain, template, secret):
    thought = plain.capture(template.format(secret))
    assert thought.content == template.format(f"[masked:{thought.masked[0]}]")


@pytest.mark.on("sqlite")
def test_a_value_in_metadata_is_masked_by_the_name_beside_it(plain):
    env = [{"name": "DB_PASSWORD", "value": "swordfish"}, {"name": "HOST", "value": "db.example"}]
    stored = plain.capture("The settings", metadata={"env": env}).metadata["env"]
    assert [each["value"] for each in stored] == ["[masked:password]", "db.example"]


@pytest.mark.on("sqlite")
@pytest.mark.parametrize("name", ["hosts.md", "hosts.txt"])
def test_no_row_of_an_imported_table_keeps_its_password(plain, db, tmp_path, name):
    rows = "".join(
        f"| host{n} | swordfish{'x' * (n % 5)} | Used by team {n}. |\n" for n in range(200)
    )
    (note := tmp_path / name).write_text(f"# Hosts\n\n| Host | Password | Note |\n|-|-|-|\n{rows}")
    plain.import_file(note)
    assert plain.recall("host199").hits and b"swordfish" not in store_bytes(db)
