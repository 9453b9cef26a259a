"""Forty requests for tools, and the calls that answer them. The requests and their labels are model-written."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class Arguments(BaseModel):
    """A tool. Its schema is what pydantic writes, as it is for most clients."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Forecast(Arguments):
    """Get the weather forecast for a city."""

    city: str
    unit: Literal["celsius", "fahrenheit"] = "celsius"


class Currency(Arguments):
    """Convert an amount of money to another currency."""

    amount: float
    source: str = Field(description="ISO code, such as USD")
    target: str = Field(description="ISO code, such as EUR")


class Timer(Arguments):
    """Start a countdown timer."""

    minutes: int = Field(ge=1)


class Email(Arguments):
    """Send an email."""

    to: list[str] = Field(description="The recipients' addresses")
    subject: str
    body: str = ""


class Light(Arguments):
    """Switch the light in a room on or off."""

    room: Literal["kitchen", "bedroom", "hall"]
    on: bool


class Stock(Arguments):
    """Get the latest price of a share."""

    ticker: str


class Trains(Arguments):
    """Find trains between two stations."""

    origin: str
    destination: str
    date: str | None = Field(None, description="YYYY-MM-DD")


class Address(Arguments):
    street: str
    city: str


class Parcel(Arguments):
    """Book the delivery of a parcel."""

    address: Address
    kilograms: float


class Shopping(Arguments):
    """Add items to the shopping list."""

    items: list[str]


class File(Arguments):
    """Read a file from disk."""

    path: str


class Clock(Arguments):
    """Get the current time."""


TOOLS: dict[str, type[Arguments]] = {
    "get_forecast": Forecast,
    "convert_currency": Currency,
    "set_timer": Timer,
    "send_email": Email,
    "switch_light": Light,
    "get_share_price": Stock,
    "find_trains": Trains,
    "ship_parcel": Parcel,
    "add_to_list": Shopping,
    "read_file": File,
    "get_time": Clock,
}
HOME = ("set_timer", "switch_light", "add_to_list", "get_time")
TRAVEL = ("get_forecast", "convert_currency", "find_trains")
OFFICE = ("send_email", "get_share_price", "ship_parcel", "read_file")

Call = tuple[str, dict[str, Any]]  # a tool's name, and the arguments that the request fixes


@dataclass(frozen=True)
class ToolRequest:
    tools: tuple[str, ...]
    question: str
    calls: tuple[Call, ...]  # in any order; none where the right answer is text


def call(name: str, **arguments: object) -> Call:
    return name, arguments


def request(tools: tuple[str, ...], question: str, *calls: Call) -> ToolRequest:
    return ToolRequest(tools, question, calls)


REQUESTS = [
    request(HOME, "Set a timer for 12 minutes.", call("set_timer", minutes=12)),
    request(HOME, "Count down an hour and a half for the roast.", call("set_timer", minutes=90)),
    request(HOME, "Turn on the kitchen light.", call("switch_light", room="kitchen", on=True)),
    request(HOME, "I'm going to sleep, so make the bedroom dark.", call("switch_light", room="bedroom", on=False)),
    request(HOME, "Mach das Licht in der Küche aus.", call("switch_light", room="kitchen", on=False)),
    request(HOME, "Put eggs, flour and milk on my list.", call("add_to_list", items=["eggs", "flour", "milk"])),
    request(HOME, "We need jalapeños. Add them to the shopping list.", call("add_to_list", items=["jalapeños"])),
    request(HOME, "What time is it?", call("get_time")),
    request(
        HOME,
        "Switch off the lights in the hall and the kitchen.",
        call("switch_light", room="hall", on=False),
        call("switch_light", room="kitchen", on=False),
    ),
    request(
        HOME,
        "Start a 5 minute timer and add tea to the shopping list.",
        call("set_timer", minutes=5),
        call("add_to_list", items=["tea"]),
    ),
    request(HOME, "Thanks, that's all for today."),
    request(HOME, "How many minutes are there in an hour?"),
    request(HOME, "Write one line of poetry about the sea."),
    request(TRAVEL, "Will it rain in Lisbon?", call("get_forecast", city="Lisbon")),
    request(
        TRAVEL, "Forecast for Denver in Fahrenheit, please.", call("get_forecast", city="Denver", unit="fahrenheit")
    ),
    request(TRAVEL, "¿Qué tiempo hará en Madrid?", call("get_forecast", city="Madrid")),
    request(TRAVEL, "Do I need a coat in São Paulo tomorrow?", call("get_forecast", city="São Paulo")),
    request(TRAVEL, "Convert 250 USD to EUR.", call("convert_currency", amount=250, source="USD", target="EUR")),
    request(
        TRAVEL,
        "How much is 19.99 British pounds in Japanese yen?",
        call("convert_currency", amount=19.99, source="GBP", target="JPY"),
    ),
    request(
        TRAVEL,
        "How many Swiss francs do I get for two thousand euros?",
        call("convert_currency", amount=2000, source="EUR", target="CHF"),
    ),
    request(TRAVEL, "Find a train from Leeds to York.", call("find_trains", origin="Leeds", destination="York")),
    request(
        TRAVEL,
        "I must get to Vienna from Prague by rail on 3 March 2027.",
        call("find_trains", origin="Prague", destination="Vienna", date="2027-03-03"),
    ),
    request(
        TRAVEL,
        "Compare the forecasts for Oslo, Cairo and Lima.",
        *(call("get_forecast", city=city) for city in ("Oslo", "Cairo", "Lima")),
    ),
    request(
        TRAVEL,
        "Find trains from Lyon to Turin, and tell me the forecast for Turin.",
        call("find_trains", origin="Lyon", destination="Turin"),
        call("get_forecast", city="Turin"),
    ),
    request(TRAVEL, "What language do they speak in Brazil?"),
    request(TRAVEL, "Good morning!"),
    request(OFFICE, "What is MSFT trading at?", call("get_share_price", ticker="MSFT")),
    request(OFFICE, "How is Apple's stock doing?", call("get_share_price", ticker="AAPL")),
    request(
        OFFICE,
        "Get me the prices of IBM and NVDA.",
        call("get_share_price", ticker="IBM"),
        call("get_share_price", ticker="NVDA"),
    ),
    request(
        OFFICE,
        'Email sales@example.com with the subject "Invoice 88" and say that it is paid.',
        call("send_email", to=["sales@example.com"], subject="Invoice 88"),
    ),
    request(
        OFFICE,
        "Send one email to a@example.org and b@example.org. Subject: Lunch. Body: Noon works.",
        call("send_email", to=["a@example.org", "b@example.org"], subject="Lunch"),
    ),
    request(
        OFFICE,
        "Ship a 2.5 kg parcel to 14 Mill Lane, Bristol.",
        call("ship_parcel", address={"street": "14 Mill Lane", "city": "Bristol"}, kilograms=2.5),
    ),
    request(
        OFFICE,
        "A box of 500 grams has to go to 9 Elm Street in Boston.",
        call("ship_parcel", address={"street": "9 Elm Street", "city": "Boston"}, kilograms=0.5),
    ),
    request(OFFICE, "Show me what is in /srv/notes/todo.txt", call("read_file", path="/srv/notes/todo.txt")),
    request(OFFICE, r"Open C:\reports\new\totals.csv", call("read_file", path=r"C:\reports\new\totals.csv")),
    request(OFFICE, "Explain in one sentence what a dividend is."),
    request(tuple(TOOLS), "Give me a 20 minute timer.", call("set_timer", minutes=20)),
    request(tuple(TOOLS), "Is it sunny in Nairobi?", call("get_forecast", city="Nairobi")),
    request(tuple(TOOLS), "Read the file config.yaml.", call("read_file", path="config.yaml")),
    request(tuple(TOOLS), "Who wrote Hamlet?"),
]
