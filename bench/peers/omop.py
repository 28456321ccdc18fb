"""Reads OMOP admissions, hospital deaths and measurements into cleaned series, in vectorised pandas."""
import json
import resource
import sys
import time

import numpy as np
import pandas as pd

job = json.loads(sys.argv[1])
CHANNELS = {3027018: 0, 3024171: 1, 40762499: 2, 3004249: 3, 3012888: 4, 3020891: 5, 3016723: 6}
VALID_RANGES = np.array([[0, 350], [0, 300], [0, 100], [0, 375], [0, 375], [26, 45], [0.1, 60]])


def read_table(name, **options):
    return pd.read_csv(f"{job['directory']}/{name}.csv", **options)


def read_stays():
    stays = read_table("visit_occurrence", parse_dates=["visit_start_datetime", "visit_end_datetime"])
    stays = stays[stays.visit_concept_id == 9201].merge(read_table("person"))
    stays = stays.merge(read_table("death", parse_dates=["death_datetime"]), how="left")
    stays = stays[stays.visit_start_datetime.dt.year - stays.year_of_birth >= 18].reset_index(drop=True)
    return stays.assign(died=stays.death_datetime <= stays.visit_end_datetime, stay=stays.index)


def select_events(rows, stays):
    rows = rows[rows.measurement_concept_id.isin(CHANNELS)].merge(stays[["person_id", "stay", "visit_start_datetime"]])
    hour = (pd.to_datetime(rows.measurement_datetime, format="ISO8601") - rows.visit_start_datetime) / pd.Timedelta(hours=1)
    value = rows.value_as_number.mask(rows.unit_concept_id == 9289, (rows.value_as_number - 32) / 1.8)
    value = value.mask(rows.unit_concept_id == 8749, value * 0.011312)
    channel = rows.measurement_concept_id.map(CHANNELS)
    events = pd.DataFrame({"series": rows.stay * len(CHANNELS) + channel, "hour": hour, "value": value})
    return events[hour.between(0, 168) & value.between(*VALID_RANGES[channel].T)]


start_time, start_cpu_time = time.perf_counter(), time.process_time()
stays = read_stays()
columns = ["person_id", "measurement_concept_id", "measurement_datetime", "value_as_number", "unit_concept_id"]
events = pd.concat(select_events(rows, stays) for rows in read_table("measurement", usecols=columns, chunksize=1_000_000))
events = events.groupby(["series", "hour"], as_index=False).value.max()
np.savez(f"{job['directory']}/events.npz", died=stays.died, **{name: events[name].to_numpy() for name in events})
print(
    json.dumps(
        {
            "seconds": time.perf_counter() - start_time,
            "cpuSeconds": time.process_time() - start_cpu_time,
            "meanValue": events.value.mean(),
            "peakBytes": 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        }
    )
)
