"""The judges and hints of each chapter. They give the answers away: solve first, then read."""
