"""Decides how pods are moved without harm, for `drain`, `repair`, the guard and their forecasts."""
