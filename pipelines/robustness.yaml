# How does a method fare in each kind of water? Fifteen labelled variants of each video, all for testing:
#   suve build --from DATASET --recipe robustness --out FOLDER
conditions: [open-ocean, coastal, harbour, shallow-sun, deep-lamps]
severity: [1, 3, 5]
test_only: true
