"""Saves one pipeline as a pickle and as an MLflow model, with its predicted risks for admissions.csv."""
import pickle

import mlflow
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

COLUMNS = ["age", "size_mm", "nodes", "grade", "ward", "albumin"]
train, audit = pd.read_csv("development.csv"), pd.read_csv("admissions.csv")
preprocessor = ColumnTransformer([("ward", OneHotEncoder(), ["ward"])], remainder=SimpleImputer())
model = make_pipeline(preprocessor, RandomForestClassifier(30, min_samples_leaf=5, random_state=0))
model.fit(train[COLUMNS], train.status)

with open("model.pkl", "wb") as file:
    pickle.dump(model, file)
mlflow.sklearn.save_model(
    model, "served", pyfunc_predict_fn="predict_proba", serialization_format="cloudpickle", pip_requirements=[],
    signature=mlflow.models.infer_signature(train[COLUMNS]),
)
audit.assign(score=model.predict_proba(audit[COLUMNS])[:, 1])[["encounter", "score"]].to_csv("risks.csv", index=False)
