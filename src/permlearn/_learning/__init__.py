"""What predicting rankings and learning from them share: ridge paths, folds and calibration."""
