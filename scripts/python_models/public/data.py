"""Made-up tables with the columns, types and gaps of well-known data sets. Each call gives a new copy."""

from typing import Any

import numpy as np
import pandas as pd

from python_models.example import Data

ROWS = 480


class _Draws:
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)

    def pick(self, *values: Any, p: list[float] | None = None) -> Any:
        return pd.Series(self.random.choice(values, ROWS, p=p))

    def whole(self, low: int, high: int) -> Any:
        return pd.Series(self.random.integers(low, high + 1, ROWS))

    def real(self, low: float, high: float, digits: int = 2) -> Any:
        return pd.Series(self.random.uniform(low, high, ROWS).round(digits))

    def gaps(self, column: Any, share: float = 0.1) -> Any:
        return column.mask(self.random.random(ROWS) < share)

    def noisy(self, signal: Any) -> Any:
        return signal + self.random.normal(0, signal.std() / 2, ROWS)

    def flags(self, signal: Any, share: float = 0.4) -> Any:
        signal = self.noisy(signal)
        return (signal > signal.quantile(1 - share)).astype(int)


def passengers() -> Data:
    draw = _Draws()
    title = draw.pick(
        "Mr", "Mrs", "Miss", "Master", "Dr", "Mlle", "Rev", p=[0.45, 0.2, 0.2, 0.08, 0.03, 0.02, 0.02]
    )
    family, given = (
        draw.pick("Berg", "O'Hara", "Müller", "van Dijk"),
        draw.pick("Kim", "Alex J.", "René (Ren)"),
    )
    rows = pd.DataFrame(
        {
            "Pclass": draw.whole(1, 3),
            "Name": family + ", " + title + ". " + given,
            "Sex": np.where(title.isin(["Mrs", "Miss", "Mlle"]), "female", "male"),
            "Age": draw.gaps(draw.real(1, 75, 0), 0.2),
            "SibSp": draw.pick(0, 0, 0, 1, 1, 3),
            "Parch": draw.pick(0, 0, 0, 1, 2),
            "Fare": draw.gaps(draw.real(5, 120), 0.03),
            "Cabin": draw.gaps(draw.pick(*"ABCDE") + draw.whole(1, 120).astype(str), 0.6),
            "Embarked": draw.gaps(draw.pick(*"SSSCQ"), 0.03),
        }
    )
    return rows, draw.flags(2 * (rows.Sex == "female") - rows.Pclass / 2 - rows.Age.fillna(30) / 40)


def houses() -> Data:
    draw = _Draws()
    rows = pd.DataFrame(
        {
            "MSSubClass": draw.pick(20, 30, 60, 120),
            "Neighborhood": draw.pick("Hill", "Lake", "Mill", "Park", "Quay", p=[0.4, 0.3, 0.24, 0.03, 0.03]),
            "LotFrontage": draw.gaps(draw.real(30, 130, 0)),
            "LotArea": draw.whole(40, 170) ** 2,
            "OverallQual": draw.whole(1, 10),
            "KitchenQual": draw.pick("Fa", "TA", "Gd", "Ex"),
            "FireplaceQu": draw.gaps(draw.pick("Fa", "TA", "Gd"), 0.4),
            "YearBuilt": draw.whole(1900, 2005),
            "YrSold": draw.whole(2006, 2010),
            "TotalBsmtSF": draw.gaps(draw.real(0, 1500, 0), 0.05),
            "1stFlrSF": draw.whole(500, 2000),
            "2ndFlrSF": draw.whole(300, 1200) * draw.whole(0, 1),
            "FullBath": draw.whole(1, 3),
            "HalfBath": draw.whole(0, 2),
        }
    )
    area = rows["1stFlrSF"] + rows["2ndFlrSF"]
    size = area / 2000 + rows.OverallQual / 10 + rows.YearBuilt / 200 + (rows.Neighborhood == "Lake") / 3
    return rows, np.exp(draw.noisy(size)).round()


def districts() -> Data:
    draw = _Draws()
    homes = draw.real(80, 1500, 0)
    rows = pd.DataFrame(
        {
            "longitude": draw.real(-124, -115),
            "latitude": draw.real(33, 41),
            "total_rooms": (homes * draw.real(3, 8)).round(),
            "total_bedrooms": draw.gaps((homes * draw.real(0.9, 1.5)).round(), 0.05),
            "population": (homes * draw.real(2, 4)).round(),
            "households": homes,
            "median_income": draw.real(0.5, 12, 4),
            "ocean_proximity": draw.pick("INLAND", "NEAR BAY", "<1H OCEAN"),
        }
    )
    signal = 3 * rows.median_income + rows.total_rooms / homes - 6 * (rows.ocean_proximity == "INLAND")
    return rows, 1e4 * draw.noisy(signal + 20)


def subscribers() -> Data:
    """The total is text, and is a space for a new customer."""
    draw = _Draws()
    tenure, monthly = draw.whole(-3, 72).clip(lower=0), draw.real(18, 118)
    rows = pd.DataFrame(
        {
            "customerID": draw.whole(1000, 9999).astype(str) + draw.pick("-KQ", "-ZB"),
            "gender": draw.pick("Female", "Male"),
            "Partner": draw.pick("Yes", "No"),
            "tenure": tenure,
            "OnlineBackup": draw.pick("Yes", "No", "No internet service"),
            "TechSupport": draw.pick("Yes", "No", "No internet service"),
            "Contract": draw.pick("Month-to-month", "One year", "Two year"),
            "MonthlyCharges": monthly,
            "TotalCharges": (tenure * monthly * draw.real(0.9, 1.1))
            .round(2)
            .astype(str)
            .mask(tenure == 0, " "),
        }
    )
    return rows, draw.flags(monthly / 50 - tenure / 30 + (rows.Contract == "Month-to-month"))


def loans() -> Data:
    draw = _Draws()
    rows = pd.DataFrame(
        {
            "age": draw.whole(19, 75),
            "income": (draw.real(4, 20) ** 4 + 9000).round(),
            "amount": 500 * draw.whole(2, 80),
            "debt": draw.gaps(draw.real(0, 30) ** 3),
            "children": draw.gaps(draw.whole(0, 3)),
            "term": draw.pick(" 36 months", " 60 months"),
            "home": draw.pick("rent", "owner", "parents"),
            "purpose": draw.pick("car", "school", "repairs", "business", "wedding"),
        }
    )
    return rows, draw.flags(np.log(rows.amount / rows.income) + (rows.home == "rent") - rows.age / 50, 0.25)


def applicants() -> Data:
    draw = _Draws()
    rows = pd.DataFrame(
        {
            "age": draw.whole(18, 80),
            "weight": draw.real(48, 120, 1),
            "height": draw.real(1.5, 1.95),
            "income": draw.real(1, 50),
            "smoker": draw.pick(True, False),
            "city": draw.pick("Lyon", "Paris", "Nîmes", "Lille", "Albi"),
            "occupation": draw.pick("student", "retired", "employed"),
        }
    )
    risk = draw.noisy(rows.age / 20 + rows.weight / rows.height**2 / 8 + rows.smoker)
    return rows, pd.qcut(risk, 3, labels=["Low", "Medium", "High"]).astype(str)


def rentals() -> Data:
    """The day is text, as it comes from a CSV file."""
    draw = _Draws()
    day = pd.Timestamp("2011-01-01") + pd.to_timedelta(draw.whole(0, 729), unit="D")
    rows = pd.DataFrame(
        {
            "dteday": day.dt.strftime("%Y-%m-%d"),
            "mnth": day.dt.month,
            "hr": draw.whole(0, 23),
            "weekday": draw.gaps(day.dt.strftime("%a")),
            "weathersit": draw.gaps(draw.pick("Clear", "Clear", "Mist", "Rain")),
            "temp": draw.real(-5, 35),
            "windspeed": draw.real(0, 4) ** 3,
        }
    )
    signal = 4 * rows.temp - 80 * np.cos(rows.hr / 3.8) - 60 * (day.dt.dayofweek > 4)
    return rows, draw.noisy(signal + 250).round()


def rides() -> Data:
    """The time is a timestamp column."""
    draw = _Draws()
    rows = pd.DataFrame(
        {
            "pickup_datetime": pd.Timestamp("2014-01-01")
            + pd.to_timedelta(draw.whole(0, 6 * 10**7), unit="s"),
            "pickup_latitude": draw.real(40.6, 40.9, 6),
            "pickup_longitude": draw.real(-74.1, -73.8, 6),
            "dropoff_latitude": draw.real(40.6, 40.9, 6),
            "dropoff_longitude": draw.real(-74.1, -73.8, 6),
            "PULocationID": draw.pick(7, 41, 74, 166),
            "DOLocationID": draw.pick(7, 42, 75, 236),
        }
    )
    rows["trip_distance"] = (70 * (rows.pickup_latitude - rows.dropoff_latitude).abs() + 0.5).round(2)
    return rows, draw.noisy(2.5 * rows.trip_distance + rows.pickup_datetime.dt.hour / 3 + 15).round(2)


def rides_as_text() -> Data:
    rows, fares = rides()
    return rows.assign(pickup_datetime=rows.pickup_datetime.dt.strftime("%Y-%m-%d %H:%M:%S UTC")), fares


def messages() -> Data:
    draw = _Draws()
    plain = "see you at the café later I am home and Mum says dinner is 7pm, ok? don't".split()  # noqa: SIM905
    loud = "WIN a FREE prize!!! call 0800 now £500 claim http://prize.example/x URGENT".split()  # noqa: SIM905
    spam = draw.whole(0, 2) == 0
    texts = [
        " ".join(draw.random.choice(plain + loud * 2 if bad else plain * 5 + loud, length + 4 * bad))
        for bad, length in zip(spam, draw.whole(2, 12), strict=True)
    ]
    rows = pd.DataFrame(
        {"text": texts, "links": draw.gaps(draw.whole(0, 2) + spam), "hour": draw.whole(0, 23)}
    )
    return rows, spam.map({True: "spam", False: "ham"})


def message_texts() -> Data:
    rows, labels = messages()
    return rows["text"], labels
