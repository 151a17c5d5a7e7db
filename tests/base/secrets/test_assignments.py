import base64
import json
import string

import pytest

from muxdesk.base.secrets.masker import Masker
from muxdesk.base.secrets.masks import MASK
from tests.support.made_up_secrets import noise


def masked(text):
    return MASK.sub("█", Masker().mask(text))


# `§` is where the value stands. These forms leave no doubt, so even a plain word is masked.
SETTINGS = [
    "DB_PASSWORD=§",
    'export DB_PASSWORD="§"',
    "DB_PASSWORD='§' # rotated in May",
    "# SMTP_PASS=§",
    "DB_PASSWORD_PROD=§",
    "PGPASSWORD=§ psql -h db",
    "docker run -e MYSQL_ROOT_PASSWORD=§ -p 80:80 app",
    'declare -x REDIS_PWD="§"',
    "set -gx DB_PASSWORD §",
    "ENV DB_PASSWORD §",
    "ENV A=1 DB_PASSWORD=§ B=2",
    "ARG DB_PASSWORD=§",
    'Environment="DB_PASSWORD=§"',
    "    environment:\n      - POSTGRES_PASSWORD=§\n      - TZ=UTC",
    '      - "POSTGRES_PASSWORD=§"',
    "      POSTGRES_PASSWORD: §",
    "      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-§}",
    "db:\n  password: §\n  port: 5432",
    "  password: &shared '§'",
    "  password: >-\n    §\n  user: application",
    "  - name: DB_PASSWORD\n    value: §\n  - name: REGION\n    value: north-1",
    '  - name: DB_PASSWORD\n    value: "§"',
    '{"name": "DB_PASSWORD", "value": "§"}',
    '  {\n    "ParameterKey": "DBPassword",\n    "ParameterValue": "§"\n  }',
    '  "dbPassword": "§",',
    '[database]\npassword = "§"',
    "[client]\npassword = §",
    "[client]\npassword=§",
    "database {\n    user = app\n    password = §\n}",
    "\tpassword = §",
    '{"user":"app","password":"§","port":1}',
    "connect(host='db', password='§')",
    '"Server=db;User Id=sa;Password=§;Encrypt=true"',
    "app --password § --verbose",
    "mysql --password=§ shop",
    "name,url,username,password\nshop,https://example.org,me,§",
    'user,password,note\n"Doe, J",§,first',
    "user\tpassword\napp\t§",
    " id | password\n----+---------\n  1 | §",
    "+----+----------+\n| id | password |\n+----+----------+\n|  1 | § |",
    "| Service | Password |\n|---|---|\n| staging | `§` |",
    "spring.datasource.password=§",
    "<server><password>§</password></server>",
    "<Password><![CDATA[§]]></Password>",
    '<add key="SmtpPassword" value="§" />',
    '<property name="hibernate.connection.password">§</property>',
    "<key>Password</key>\n<string>§</string>",
    '  master_password = "§"',
    'variable "db_password" {\n  type    = string\n  default = "§"\n}',
    "machine api.example.org login me password §",
    "machine api.example.org\n  login me\n  password §",
    "db.internal:5432:shop:app:§",
    "*:*:*:app:§",
    "requirepass §",
    "DATABASE_URL=postgres://app:§@db:5432/shop",
    "https://me:§@git.example.org",
    'dsn = "app:§@tcp(db:3306)/shop"',
    "curl -u me:§ https://example.org",
    "mysql -u root -p§ shop",
    "kind: Secret\nmetadata:\n  name: shop\nstringData:\n  anything: §\ntype: Opaque",
    "data:\n  anything: §\nkind: Secret\nmetadata:\n  name: shop",
]
# Code has these forms too, so the value must not look like a name.
AMID_CODE = [
    "{user: app, password: §}",
    "    'PASSWORD': '§',",
    'password: str = "§"',
    'const dbPassword =\n  "§";',
    "define('DB_PASSWORD', '§');",
    'os.environ.get("DB_PASSWORD", "§")',
    "process.env.DB_PASSWORD || '§'",
    "$config['password'] = '§';",
    "  'password' => '§',",
    '$env:DB_PASSWORD = "§"',
    "DB_PASSWORD ?= §",
    "Driver={ODBC};UID=app;PWD=§;",
    "redis-cli -h cache -a § ping",
    "jdbc:mysql://db/shop?user=app&password=§&ssl=true",
    "host=db user=app password=§ dbname=shop",
    '<Resource username="app" password="§"/>',
    "password §",
    "The password is §.",
    "Your password for the admin user is: §",
    'passwords = ["§"]',
    "  password:\n    §\n  user: app2031x",
    "java -Ddb.password=§ -jar app.jar",
    "CREATE USER app WITH PASSWORD '§';",
    "CREATE USER app IDENTIFIED BY '§';",
]
KEYS = [
    "JWT_SECRET=§",
    "AZURE_OPENAI_API_KEY=§",
    "MAILGUN_KEY=§",
    "SECRET_KEY_BASE=§",
    "TWILIO_AUTH_TOKEN=§",
    "NEXTAUTH_SECRET=§",
    "HASH_SALT=§",
    "\ufeffAccess key ID,Secret access key\r\nfirst,§",
    "id|name|api_key\n1|shop|§",
    "my api key is §",
    "CARGO_REGISTRY_TOKEN=§",
    "COSMOS_PRIMARY_KEY=§",
    "VAULT_SECRET_ID=§",
    "api_keys:\n  - §\n  - §\nport: 80",
    '"apiKeys": [\n  "§",\n  "§"\n],',
    '"db_password": {\n  "value": "§"\n}',
    'token = """\n§\n"""',
    "SECRET_KEY = '§'",
    "  clientSecret: §",
    '{"auths": {"registry.example.org": {"auth": "§"}}}',
    "  user:\n    token: §",
    "    client-key-data: §",
    "//registry.example.org/:_authToken=§",
    "    oauth_token: §",
    ":rubygems_api_key: §",
    '[registry]\ntoken = "§"',
    "PrivateKey = §",
    "AccountName=shop;AccountKey=§;EndpointSuffix=example.org",
    "> Authorization: Bearer §",
    "curl -H 'X-Api-Key: §' https://example.org",
    '"Authorization": "Basic §"',
    "GET /v1/items?api_key=§&page=2 HTTP/1.1",
]
RANDOM = [
    *(noise(length, 3) for length in (20, 32, 64)),
    *(noise(length, 0, "0123456789abcdef") for length in (32, 40)),
    noise(24, 0, string.ascii_lowercase + string.digits),
    base64.b64encode(noise(32).encode()).decode(),
    "3f2b8c1e-9a4d-4e7b-b5c6-0d1e2f3a4b5c",
]
CHOSEN = ["Summer2031!", "hunter22", "Tr0ub4dor-3", noise(12, 5)]


def each_line(form):
    return lambda text: "\n".join(
        form.format(n, line) for n, line in enumerate(text.split("\n"), 8)
    )


WAYS = {
    "file": lambda text: f"{text}\n",
    "windows": lambda text: f"{text}\n".replace("\n", "\r\n"),
    "file_read": each_line("{}| {}"),
    "cat -n": each_line("{:6}\t{}"),
    "grep -n": each_line("{}:{}"),
    "grep -rn": each_line("./deploy/app.conf:{}:{}"),
    "grep -r": each_line("deploy/app.conf:{1}"),
    "grep -C": each_line("deploy/app.conf-{}-{}"),
    "added": each_line("+{1}"),
    "unchanged": each_line(" {1}"),
    "removed": each_line("-{1}"),
    "after other text": lambda text: f"# Größe 鍵\n{text}\n",
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("forms", "values"),
    [
        (SETTINGS, ["swordfish", "Swordfish", "sword_fish", "monkey", *CHOSEN, *RANDOM]),
        (AMID_CODE, CHOSEN + RANDOM),
        (KEYS, RANDOM),
    ],
    ids=["settings", "amid code", "keys"],
)
def test_the_value_is_masked_and_nothing_beside_it(way, forms, values):
    texts = [(WAYS[way](form), value) for form in forms for value in values]
    results = [(text, masked(text.replace("§", value))) for text, value in texts]
    assert [got for text, got in results if got != text.replace("§", "█")] == []


def test_inside_a_json_string_the_value_goes_and_the_json_stays_valid():
    one_line = [form for form in (*SETTINGS, *AMID_CODE, *KEYS) if "\n" not in form]
    for form in one_line:
        text = json.dumps({"content": f"A=1\n{form}\nB=2\n".replace("§", RANDOM[0])})
        assert json.loads(masked(text))["content"] == f"A=1\n{form}\nB=2\n".replace("§", "█")


@pytest.mark.parametrize(
    "value",
    [
        "k(9$Lm{x}2]q&zz=;#",
        "p@ss,w0rd;x",
        "Geheimnis-für-2031",
        "correct horse battery staple",
        "correct-horse-battery-staple",
        "django-insecure-$(x)7#v!2k@q^z0+m_8w&e5=r1t%y4u*i6o(p3a-s9",
        "739204",
        "MySecretPassw0rd",
    ],
)
@pytest.mark.parametrize("form", ["DB_PASSWORD={}\n", "DB_PASSWORD='{}'\n", "  DB_PASSWORD: {}\n"])
def test_a_password_may_hold_anything(form, value):
    assert masked(form.format(value)) == form.format("█")


def test_colour_codes_inside_a_name_or_a_value_hide_nothing():
    red, off = "\x1b[01;31m\x1b[K", "\x1b[m\x1b[K"
    text = f"DB_{red}PASS{off}WORD={RANDOM[0][:9]}{red}{RANDOM[0][9:]}{off}\nPORT=1"
    assert masked(text) == f"DB_{red}PASS{off}WORD=█{off}\nPORT=1"


STAYING = """\
password = form.cleaned_data.get(name)
api_key: ${SERVICE_API_KEY}
max_tokens = 128000
secret: Optional[str] = None
    password = new_password2
def log_in(user, candidate):
    password = candidate
    self.password = entered
app/auth.py:12:    password = supplied
The password is incorrect, and the token is base64-encoded.
from auth import user,password
Use the --username and --password options.
name,password
| Field | Password |
|---|---|
| Required | optional |
    password: SecretStr
  password: string;
  password: hashedPassword,
password = os.environ["DB_PASSWORD"]
API_KEY=os.getenv("API_KEY")
DB_PASSWORD=settings.db_password
line = "DB_PASSWORD=" + chosen + "\\n"
if not password:
    continue
  "secret": "V1SecretVolumeSource",
keys = ["2017-10-25T16:25:04.151"]
exports.AuthenticationMD5Password = AuthenticationMD5Password;
    "CreateParamsCredential": "shop.params.v2.core._account_create_params",
connect(password=password, token=args.token2)
DB_PASSWORD=$DB_PASSWORD_1
DB_PASSWORD=$(cat /run/secrets/db)
DB_PASSWORD="${PREFIX}-suffix"
DB_PASSWORD=
DB_PASSWORD=changeme
DB_PASSWORD=<your password>
API_KEY=your-api-key-here
API_KEY=xxxxxxxxxxxxxxxx
POSTGRES_PASSWORD: postgres
POSTGRES_PASSWORD_FILE=/run/secrets/db_password
GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
  password: "{{ vault_db_password }}"
  password: !Ref DatabasePassword
  password: <%= ENV["DB_PASSWORD"] %>
  password = var.db_password
  secretName: shop-tls-2031
  id-token: write
DB_PASSWORD=op://shop/db/password
TOKEN_URL=https://example.org/oauth2/token
MAX_TOKENS=4096
PASSWORD_MIN_LENGTH=12
USE_PASSWORD=false
PWD=/tmp/tmp8Kd92kQx7z
GPG_KEY=A035C8C19219BA821ECEA86B64E628F8D684696D
ERR_BAD_PASSWORD = "bad_password"
  "password": "Enter your password",
  "password": "Passwort",
    password: the password of the user
client.login(username="test", password="testpass123")
postgres://user:password@localhost/db
postgres://app:${DB_PASSWORD}@db/shop
f"Authorization: Bearer {token}"
PASS: test_sha256_roundtrip
--- PASS: TestHTTP2Server (0.00s)
if password == "" or token != other:
error: password authentication failed for user "app"
root:x:0:0:root:/root:/bin/bash
src/app.py:1234:else:return:value
kind: ConfigMap
data:
  region: north-1
"""


def test_code_references_and_placeholders_stay():
    assert masked(STAYING).split("\n") == STAYING.split("\n")


def test_two_values_under_one_name_get_two_masks_and_one_value_gets_one():
    one, other = RANDOM[:2]
    text = f"connecting with {other}\npassword: {one}\npassword: {other}\nDB_PASS={one}\n"
    result = Masker().mask(text)
    assert result == (
        "connecting with [masked:password:2]\npassword: [masked:password]\n"
        "password: [masked:password:2]\nDB_PASS=[masked:password]\n"
    )
    assert Masker().mask(result) == result


def test_a_password_that_is_a_word_is_masked_only_under_its_name():
    assert masked("DB_PASSWORD=warehouse\ncd warehouse") == "DB_PASSWORD=█\ncd warehouse"
    assert masked("PASSWORD=ManagedIdentity\nManagedIdentity()") == "PASSWORD=█\nManagedIdentity()"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("SESSION_KEY = 'correct-horse-battery9'", "SESSION_KEY = '█'"),
        ("BACKUP_KEY=correct-horse-battery9", "BACKUP_KEY=█"),
        ("  secret: purple-monkey-dishwasher", "  secret: █"),
        ("ADMIN_PIN=482913", "ADMIN_PIN=█"),
        ("SESSION_KEY = '_auth_user_id'", None),
        ("OBJECT_KEY=uploads/2031/report.csv", None),
        ("RELAY_PIN=GPIO17", None),
    ],
)
def test_a_key_or_a_pin_that_a_person_chose(line, expected):
    assert masked(line) == (expected or line)


@pytest.mark.parametrize("prefix", ["", "12| ", "+", ".gitconfig:3:"])
@pytest.mark.parametrize(
    ("lines", "is_masked"),
    [
        (['[credential "work"]', "\tpassword = swordfish"], True),
        (["[global]", "   server role = member", "", "   ; old", "   password = swordfish"], True),
        (["def log_in(swordfish):", "    password = swordfish"], False),
        (["for swordfish in tried:", "    password = swordfish"], False),
        (["user = swordfish", "db {", "    password = swordfish"], True),
    ],
)
def test_an_indented_word_is_a_password_unless_code_has_bound_it(lines, is_masked, prefix):
    text = "".join(f"{prefix}{line}\n" for line in lines)
    assert ("password = swordfish" not in Masker().mask(text)) == is_masked
