"""The demo: a seeded, simulated used-car market that goes through the engine like any file."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from coverlens.engine.building.pipeline import DEMO, make
from coverlens.engine.core.progress import Progress, silent
from coverlens.engine.core.spec import RunSpec
from coverlens.engine.store import Store
from coverlens.engine.store.labels import DEMO_FILE

# Share of listings, and price when new.
BRANDS = {
    "Toyota": (20, 31), "Hyundai": (17, 25), "Volkswagen": (12, 29), "Ford": (11, 27), "Mercedes-Benz": (9, 54),
    "BMW": (8, 51), "Honda": (7, 28), "Nissan": (5, 25), "Kia": (4, 24), "Renault": (2.5, 21), "Volvo": (1.6, 45),
    "Lexus": (1.2, 56), "Fiat": (0.8, 17), "Porsche": (0.45, 98), "Jaguar": (0.25, 66), "Saab": (0.12, 33),
    "Maserati": (0.05, 110), "Lada": (0.03, 11),
}  # fmt: skip
# Share of listings, and effect on price.
FUELS = {
    "Petrol": (50, 1), "Diesel": (22, 1.04), "Hybrid": (16, 1.12), "Electric": (6, 1.2), "LPG": (4, 0.88),
    "Plug-in hybrid": (1.9, 1.22), "Hydrogen": (0.06, 1.3),
}  # fmt: skip
BODIES = {"Saloon": (36, 1), "SUV": (30, 1.25), "Hatchback": (22, 0.82), "Estate": (8, 1.02), "Coupé": (4, 1.3)}
SELLERS = {"Dealer": (58, 1.05), "Private": (37, 0.96), "Auction": (5, 0.9)}


def simulate_market(count: int = 20_000, seed: int = 7) -> pl.DataFrame:
    random = np.random.default_rng(seed)

    def draw(options: Mapping[str, tuple[float, float]]) -> tuple[np.ndarray, np.ndarray]:
        shares, effects = np.array(list(options.values())).T
        picks = random.choice(len(options), count, p=shares / shares.sum())
        return np.array(list(options))[picks], effects[picks]

    (brand, new_price), (fuel, fuel_effect) = draw(BRANDS), draw(FUELS)
    (body, body_effect), (seller, seller_effect) = draw(BODIES), draw(SELLERS)
    age = np.minimum(random.gamma(3, np.where(fuel == "Electric", 1.6, 2.9)), 27).astype(int)
    mileage = np.round((age + 0.4) * random.lognormal(9.45, 0.4, count), -2)
    power = np.round(random.lognormal(np.log(26 * new_price**0.42), 0.17))
    automatic = random.random(count) < 0.8 - 0.02 * age
    typical = 1000 * new_price * fuel_effect * body_effect * seller_effect * np.where(automatic, 1.05, 1)
    typical *= np.exp(-0.075 * age - mileage / 700_000) * (power / (26 * new_price**0.42)) ** 0.5
    noise = random.normal(0, 0.09 + 0.007 * age + 0.06 * (new_price > 50))
    # The pockets: the model is not shown the seller or the accident record, so it cannot widen for them.
    accident = random.random(count) < 0.16
    noise += np.where(seller == "Auction", random.normal(0, 0.25, count), 0)
    noise -= np.where(accident & (age <= 5), random.gamma(2, 0.11, count), 0)
    return pl.DataFrame(
        {
            "Brand": brand,
            "Fuel type": fuel,
            "Production year": 2025 - age,
            "Mileage (km)": pl.Series(np.where(random.random(count) < 0.01, np.nan, mileage), nan_to_null=True),
            "Body": body,
            "Power (kW)": power,
            "Gearbox": np.where(automatic, "Automatic", "Manual"),
            "Seller": seller,
            "Accident on record": np.where(accident, "Yes", "No"),
            "Price": np.maximum(200, np.round(typical * np.exp(noise), -1)),
        }
    )


def make_demo(store: Store, progress: Progress = silent) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / DEMO_FILE
        simulate_market().write_csv(path)
        spec = RunSpec(
            data=str(path),
            target="Price",
            by=("Brand", "Fuel type", "Production year", "Seller"),
            features=("Brand", "Fuel type", "Production year", "Mileage (km)", "Body", "Power (kW)", "Gearbox"),
            name=DEMO,
            public=True,
            public_rows=True,
            simulated=True,
        )
        return make(spec, store, progress).id
