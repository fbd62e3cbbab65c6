"""Bike rentals and taxi rides, after MLOps templates, bootcamps and scikit-learn's gallery."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler
from xgboost import XGBRegressor

from python_models.example import Example, named, of_script
from python_models.public.data import rentals, rides, rides_as_text
from python_models.public.steps import FEW_TREES, Step, by_kind

PLACES = ["pickup_latitude", "pickup_longitude", "dropoff_latitude", "dropoff_longitude"]


class WeekdayByIndex(Step):
    def transform(self, X: Any) -> Any:
        X = X.copy()
        X["dteday"] = pd.to_datetime(X["dteday"], format="%Y-%m-%d")
        unknown = X[X["weekday"].isnull()].index
        X.loc[unknown, "weekday"] = X.loc[unknown, "dteday"].dt.day_name().str[:3]
        return X.drop("dteday", axis=1)


class WeatherAndWind(Step):
    def learn(self, X: Any, y: Any) -> None:
        self.usual_, self.gale_ = X["weathersit"].mode()[0], X["windspeed"].quantile(0.9)

    def transform(self, X: Any) -> Any:
        X = X.copy()
        X["weathersit"] = (
            X["weathersit"].fillna(self.usual_).map({"Rain": 0, "Mist": 1, "Clear": 2}).astype(int)
        )
        X.loc[X["windspeed"] > self.gale_, "windspeed"] = self.gale_
        return X


class WeekdayColumns(Step):
    def learn(self, X: Any, y: Any) -> None:
        self.encoder_ = OneHotEncoder(sparse_output=False).fit(X[["weekday"]])

    def transform(self, X: Any) -> Any:
        X = X.copy()
        X[self.encoder_.get_feature_names_out()] = self.encoder_.transform(X[["weekday"]])
        return X.drop(columns="weekday")


class Calendar(Step):
    def transform(self, X: Any) -> Any:
        X = X.copy()
        day = pd.to_datetime(X["dteday"], format="%Y-%m-%d")
        X["yr"], X["mnth"] = day.dt.year, day.dt.month_name()
        X["weekday"] = X["weekday"].fillna(day.dt.day_name().apply(lambda name: name[:3]))
        return X


class DayNumber(Step):
    def transform(self, X: Any) -> Any:
        return X.assign(weekday=pd.to_datetime(X["dteday"]).dt.weekday)


def wave(shape: Any, period: int) -> Any:
    return FunctionTransformer(lambda x: shape(2 * np.pi * x / period))


def great_circle(frame: Any) -> Any:
    north, east, to_north, to_east = (np.radians(frame[name].astype(float)) for name in PLACES)
    across = np.cos(north) * np.cos(to_north) * np.sin((to_east - east) / 2) ** 2
    return 2 * 6371 * np.arcsin(np.sqrt(np.sin((to_north - north) / 2) ** 2 + across))


class Distance(Step):
    def __init__(self, power: int | None = None) -> None:
        self.power = power

    def transform(self, X: Any) -> Any:
        assert isinstance(X, pd.DataFrame)
        X = X.copy()
        if self.power:
            north, east = X[PLACES[2]] - X[PLACES[0]], X[PLACES[3]] - X[PLACES[1]]
            X["distance"] = (abs(north) ** self.power + abs(east) ** self.power) ** (1 / self.power)
        else:
            X["distance"] = great_circle(X)
        return X[["distance"]]


class LocalTime(Step):
    def transform(self, X: Any) -> Any:
        X = X.copy()
        X.index = pd.to_datetime(X["pickup_datetime"])
        X.index = X.index.tz_convert("America/New_York")
        X["day"], X["hour"], X["year"] = X.index.weekday, X.index.hour, X.index.year
        return X[["day", "hour", "year"]].reset_index(drop=True)


class TimeFields(Step):
    def transform(self, X: Any) -> Any:
        when = pd.to_datetime(X["pickup_datetime"])
        return pd.DataFrame({"day": when.dt.dayofweek, "hour": when.dt.hour, "month": when.dt.month})


class RushHour(Step):
    def transform(self, X: Any) -> Any:
        X = X.copy()
        X["hour"] = X["pickup_datetime"].dt.hour
        X["weekend"] = X["pickup_datetime"].dt.weekday.isin([5, 6]).astype(int)
        X["rush"] = X["hour"].isin([7, 8, 17, 18]).astype(int)
        X["office"] = X["hour"].between(9, 17).astype(int)
        X["distance"] = great_circle(X)
        return X.drop(columns=["pickup_datetime", "trip_distance"])


def routes(rows: Any, minutes: Any) -> Any:
    def features(frame: Any) -> Any:
        frame = frame.copy()
        frame["route"] = frame["PULocationID"].astype(str) + "_" + frame["DOLocationID"].astype(str)
        return frame[["route", "trip_distance"]].to_dict(orient="records")

    vectorizer = DictVectorizer()
    model = LinearRegression().fit(vectorizer.fit_transform(features(rows)), minutes)
    return lambda frame: model.predict(vectorizer.transform(features(frame)))


def place_and_time(distance: Any, time: Any) -> Any:
    return make_column_transformer(
        (make_pipeline(distance, StandardScaler()), PLACES),
        (make_pipeline(time, OneHotEncoder(handle_unknown="ignore")), ["pickup_datetime"]),
    )


def all_of() -> list[Example]:
    forest, weather = RandomForestRegressor(**FEW_TREES), ["temp", "windspeed"]
    cycles = make_column_transformer(
        *(
            (wave(shape, period), [name])
            for name, period in (("hr", 24), ("mnth", 12))
            for shape in (np.sin, np.cos)
        ),
        (OneHotEncoder(handle_unknown="ignore"), ["weathersit"]),
        (MinMaxScaler(), weather),
    )
    bikes = {
        "template: weekdays filled through an index, caps and an inner encoder": [
            WeekdayByIndex(),
            WeatherAndWind(),
            WeekdayColumns(),
            StandardScaler(),
            forest,
        ],
        "template: names of months and days": [
            Calendar(),
            by_kind([*weather, "yr"], ["mnth", "weekday", "hr"]),
            Ridge(),
        ],
        "project: `to_datetime` with no format": [
            DayNumber(),
            by_kind([*weather, "hr"], ["weekday", "weathersit"]),
            forest,
        ],
        "gallery: sines and cosines from closures": [cycles, RidgeCV()],
    }
    return [
        *(named(f"Bike sharing {name}", rentals, *steps) for name, steps in bikes.items()),
        named(
            "Taxi bootcamp: haversine, and local time on the index",
            rides_as_text,
            place_and_time(Distance(), LocalTime()),
            LinearRegression(),
        ),
        named(
            "Taxi bootcamp: Minkowski distance, and times from text",
            rides_as_text,
            place_and_time(Distance(1), TimeFields()),
            Ridge(),
        ),
        named(
            "Taxi project: rush hours from a timestamp column",
            rides,
            RushHour(),
            XGBRegressor(**FEW_TREES, n_jobs=1),
        ),
        of_script("Taxi course: DictVectorizer on joined locations", rides, routes),
    ]
