"""The iterated extended Kalman filter of one track. docs/estimator.md gives its model."""
