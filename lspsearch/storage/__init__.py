"""The database: Optuna's study beside our tables of measurements."""
