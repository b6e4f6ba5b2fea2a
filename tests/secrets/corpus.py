"""Files as projects have them, for the secret scan. No value here opens anything.

Each `¦` is dropped. It only keeps other secret scanners, such as a forge's, from stopping a push of this file.
"""

import base64
import hashlib
import hmac
import json
import string

from tests.support.fakes import armour, private_key, token, word

HEX = "0123456789abcdef"
AWS_ID = string.ascii_uppercase + "234567"


def jwt(claims, key):
    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=").decode()

    parts = ({"alg": "HS256", "typ": "JWT"}, claims)
    signed = ".".join(encode(json.dumps(part, separators=(",", ":")).encode()) for part in parts)
    return f"{signed}.{encode(hmac.digest(key.encode(), signed.encode(), hashlib.sha256))}"


def service_account(key):
    account = {
        "type": "service_" + "account",
        "project_id": "books",
        "private_key_id": "key-id",
        "private_key": key,
        "client_email": "books@books.iam.gserviceaccount.com",
        "auth_provider_x509_cert_url": "https://www.googleapis.com/oauth2/v1/certs",
    }
    return json.dumps(account, indent=2)


def joined(files):
    return {name: text.replace("¦", "") + "\n" for name, text in files.items()}


PLACEHOLDERS = joined(
    {
        "postgres/.env.example": "DB=postgresql:¦//books:put-your-password-here@localhost:5432/books",
        "choose/.env.example": "DB=postgres:¦//app:choose-a-long-password@db.internal.corp/shop",
        "fill/.env.example": "DB=postgres:¦//app:FillInThePassword@localhost:5432/shop",
        "set/.env.example": "BROKER=amqp:¦//app:SET_ME@mq.internal.corp/",
        "todo/.env.example": "DB=postgres:¦//app:TODO@db.internal.corp/shop",
        "vault/.env.example": "DB=postgres:¦//app:PASSWORD_FROM_VAULT@db.internal.corp/shop",
        "french/.env.example": "DB=postgres:¦//app:mot-de-passe@db.internal.corp/shop",
        "alembic.ini": "sqlalchemy.url = postgres:¦//app:%(password)s@db.internal.corp/shop",
        "mysql/.env.sample": "DATABASE_URL=mysql:¦//app:changeme@mysql.internal.corp:3306/app",
        "symfony/.env.dist": 'DATABASE_URL="postgresql:¦//app:!ChangeMe!@127.0.0.1:5432/app?serverVersion=16"',
        "redis/.env.template": "REDIS_URL=redis:¦//:yourRedisPassword@redis.internal.corp:6379/0",
        "smtp/.env.example": "MAIL=smtps:¦//postmaster%40shop.io:YOUR_SMTP_PASSWORD@smtp.mailgun.org:465",
        "supabase/.env.example": "DB=postgresql:¦//postgres:[YOUR-PASSWORD]@db.abcd.supabase.co:5432/postgres",
        "sentry/.env.example": "BROKER=amqps:¦//worker:REPLACE_WITH_REAL_VALUE@mq.eu.cloudamqp.com/jobs",
        "openai/.env.example": "OPENAI_API_KEY=sk-¦proj-" + "x" * 48,
        "github/.env.example": "GITHUB_TOKEN=gh¦p_" + "X" * 36,
        "gitlab/.env.example": "GITLAB_TOKEN=gl¦pat-1234567890abcdefghij",
        "stripe/.env.example": "STRIPE_KEY=sk_¦test_yourStripeSecretKeyGoesHere",
        "slack/.env.example": "SLACK_BOT_TOKEN=xo¦xb-1234567890-1234567890123-abcdefghijklmnopqrstuvwx",
        "postgres/README.md": "Connect with `psql postgres:¦//user:pass@host:5432/dbname`.",
        "mongo/README.md": "    mongodb+srv:¦//myDatabaseUser:myPassword123@cluster0.ab1cd.mongodb.net/shop",
        "atlas/README.md": "    mongodb+srv:¦//<username>:<password>@cluster0.ab1cd.mongodb.net/?retryWrites=true",
        "proxy/README.md": "export HTTPS_PROXY=http:¦//username:p%40ssw0rd@proxy.company.com:8080",
        "git/README.md": "git clone https:¦//oauth2:ACCESS_TOKEN@gitlab.com/group/project.git",
        "curl/README.md": 'curl -u admin:¦password123 -H "Authorization: Bearer YOUR_ACCESS_TOKEN" https://api.shop.io',
        "oracle/docs.rst": 'create_engine("oracle:¦//scott:tiger@dsn")\ncreate_engine("mysql:¦//scott:tiger@db.corp")',
        "webhook/README.md": "https://hooks.¦slack.com/services/T00000000/B00000000/" + "X" * 24,
        "key/README.md": f"{armour('BEGIN')}\n{'x' * 64}\n{'x' * 64}\n{armour('END')}",
        "gcp/README.md": service_account(f"{armour('BEGIN')}\nYOUR_PRIVATE_KEY\n{armour('END')}\n"),
        "compose.yaml": "services:\n  web:\n    environment:\n      DB: postgres:¦//shop:shop_dev_password@db/shop",
        "rabbit/compose.yaml": "    environment:\n      - BROKER=amqp:¦//admin:rabbitmq@rabbit:5672/",
        "mongo/compose.yaml": "      MONGO_URL: mongodb:¦//root:example@mongo:27017/",
        "vars/compose.yaml": "      DB: postgres:¦//app:${POSTGRES_PASSWORD:-secret}@db/app",
        "wiki/compose.yaml": "      DB: mysql:¦//root:wikiwiki@db:3306/wiki",
        "ci.yml": "env:\n  DATABASE_URL: postgresql:¦//runner:testpass@localhost/test",
        "values.yaml": "url: postgres:¦//app:{{ .Values.password }}@pg.shop.svc/app",
        "application.properties": "url=jdbc:postgresql:¦//localhost/shop?user=shop&password=mysecretpassword",
        "appsettings.json": '{"Db": "Server=localhost;Database=shop;User Id=sa;Pass¦word=yourStrong(!)Password;"}',
        "test_urls.py": 'assert parse("redis:¦//alice:s3cr3t@cache.shop.io").password == "s3cr3t"',
        "test_format.py": 'URL = "rediss:¦//shop:secret{}@cache.shop.io:25061/2".format(suffix)',
        "test_client.js": 'const client = connect("https:¦//foo:bar@api.shop.io/v1");',
        "test_github.py": 'TOKEN = "gh¦p_abcdefghijklmnopqrstuvwxyz0123456789"',
        "test_login.py": f'TOKEN = "{jwt({"sub": "42", "name": "Test User"}, "secret")}"',
        "aws/credentials": "aws_access_key_id=AK¦IAIOSFODNN7EXAMPLE\n"
        "aws_secret_access_key=wJalrXUtnFEMI/¦K7MDENG/bPxRfiCYEXAMPLEKEY",
        "stripe/charge.py": 'stripe.api_key = "sk_¦test_4eC39HqLyjWDarjtT1zdp7dc"',
        "stripe/charge.rb": 'Stripe.api_key = "sk_¦test_BQokikJOvBiI2HlWgH4olfQ2"',
        "jwt/README.md": jwt({"sub": "1234567890", "name": "John Doe", "iat": 1516239022}, "your-256-bit-secret"),
        "supabase/local.env": "ANON_KEY="
        + jwt({"iss": "supabase-demo", "role": "anon"}, "super-secret-jwt-token-with-at-least-32-characters-long"),
        "github/oauth.md": '{"access_token": "gh¦o_16C7e42F292c6912E7710c838347Ae178B4a", "token_type": "bearer"}',
        "google/keys.md": "A key looks like `AI¦zaSyDaGmWKa4JsXZ-HjGw7ISLn_3namBGewQe`.",
        "telegram/README.md": "telegram_token = 110201543:¦AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw",
        "azurite/local.settings.json": "DefaultEndpointsProtocol=http;AccountName=devstoreaccount1;Account¦Key="
        "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==;",
        "cosmos/appsettings.json": "AccountEndpoint=https://localhost:8081/;Account¦Key="
        "C2y6yDjf5/R+ob0N8A7Cgv30VRDJIWEHLM+4QDU5DE2nQ9nDuVTqobD4b8mGGyPMbIZnqyMsEcaGQy67XIw/Jw==",
    }
)

# Invented at random. Many stand where a placeholder would, or have a part that looks like one.
REAL_LOOKING = joined(
    {
        "github/.env.example": f"GITHUB_TOKEN={token(1)}  # example, replace with your own",
        "gitlab/ci.yml": f"TOKEN: gl¦pat-{word(2, 20)}",
        "stripe/live.py": f'stripe.api_key = "sk_¦live_{word(3, 24)}"',
        "url/key_as_user.py": f'API = "https:¦//{word(4, 32)}:password@api.shop.io/v1"',
        "slack/bot.py": f'TOKEN = "xo¦xb-1234567890-1234567890123-{word(5, 24)}"',
        "slack/hook.py": f'URL = "https://hooks.¦slack.com/services/T00000000/B00000000/{word(6, 24)}"',
        "google/maps.js": f'const key = "AI¦zaSy{word(7, 33)}";',
        "npm/.npmrc": f"//registry.shop.io/:_authToken=np¦m_{word(8, 36)}",
        "sendgrid/mail.py": f'KEY = "S¦G.{word(9, 22)}.{word(10, 43)}"',
        "anthropic/.env": f"ANTHROPIC_API_KEY=sk-¦ant-api03-{word(11, 93)}AA",
        "aws/credentials": f"aws_access_key_id=AK¦IA{word(12, 16, AWS_ID)}\naws_secret_access_key={word(13, 40)}",
        "twitter/client.py": f'twitter_bearer_token = "{"A" * 22}{word(14, 90)}"',
        "azure/storage.json": f"DefaultEndpointsProtocol=https;AccountName=shop;Account¦Key={word(15, 86)}==;",
        "gcp/account.json": service_account(private_key(16)),
        "tests/fixtures/key": private_key(17),
        "ssh/padded_key": private_key(18).replace("-----\n", "-----\n" + "A" * 64 + "\n", 1),
        "jwt/session.py": f'TOKEN = "{jwt({"sub": "1234567890", "name": "John Doe"}, word(19, 32))}"',
        "url/remote.py": f'DB = "postgres:¦//app:{word(20, 18)}@db.internal.corp/shop"',
        "url/localhost.py": f'DB = "postgres:¦//app:{word(21, 18)}@localhost/shop"',
        "url/compose.yaml": f"DB: mysql:¦//root:{word(22, 32, HEX)}@db:3306/shop",
        "url/short.py": f'DB = "postgres:¦//app:{word(23, 8)}@db/shop"',
        "url/lower_case.py": f'DB = "postgres:¦//app:{word(24, 20, string.ascii_lowercase)}@localhost/shop"',
        "url/word.py": 'DB = "postgres:¦//app:sunflower@db.internal.corp/shop"',
        "url/word_and_year.py": 'DB = "postgres:¦//app:Winter2024!@10.2.0.14/shop"',
        "url/phrase.py": 'DB = "postgres:¦//app:maple-otter-violin-harbor@db/shop"',
        "url/named_password.py": 'DB = "postgres:¦//app:acme_prod_password@db.internal.corp/shop"',
        "url/begins_as_a_placeholder.py": f'DB = "postgres:¦//app:your-{word(25, 14)}@db.internal.corp/shop"',
        "url/ends_in_password.py": f'DB = "postgres:¦//app:{word(26, 12)}password@localhost/shop"',
        "url/begins_as_an_instruction.py": f'DB = "postgres:¦//app:set-me-{word(31, 14)}@db.internal.corp/shop"',
        "url/phrase_with_a_verb.py": 'DB = "postgres:¦//app:pick-otter-violin-harbor@db.internal.corp/shop"',
        "url/dollar.py": f'DB = "postgres:¦//app:Zq7${word(27, 12)}@db.internal.corp/shop"',
        "url/mongo.js": f'connect("mongodb+srv:¦//shop:{word(28, 16)}@cluster0.ab1cd.mongodb.net/example")',
        "url/token.sh": f"git clone https:¦//oauth2:{token(29)}@localhost/shop.git",
        "url/token_in_query.js": f'connect("mongodb:¦//user:password@localhost/shop?token={token(30)}")',
    }
)
