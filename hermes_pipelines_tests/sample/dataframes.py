"""Read generated zips into DataFrames of strings, independently of the product's readers."""

import zipfile

import pandas as pd


def read_table(zip_paths, name):
    frames = []
    for zip_index, path in enumerate(zip_paths):
        with zipfile.ZipFile(path) as archive, archive.open(f"{name}.tsv") as member:
            frame = pd.read_csv(member, sep="\t", dtype=str, keep_default_na=False)
        frames.append(frame.assign(zip=zip_index))
    return pd.concat(frames, ignore_index=True)


def read_filings(zip_paths):
    frame = read_table(zip_paths, "SUBMISSION").drop(columns="FILE_NUM")
    frame = frame.merge(read_table(zip_paths, "REGISTRANT")).merge(
        read_table(zip_paths, "FUND_REPORTED_INFO")
    )
    report_dates = pd.to_datetime(frame.REPORT_DATE, format="%d-%b-%Y")
    return frame.assign(reported=report_dates, quarter=report_dates.dt.to_period("Q"))


def read_bonds(zip_paths):
    """Read the debt positions of original filings, with price and years to maturity."""
    originals = read_filings(zip_paths).query("SUB_TYPE == 'NPORT-P'")
    frame = read_table(zip_paths, "FUND_REPORTED_HOLDING").merge(
        read_table(zip_paths, "DEBT_SECURITY")
    )
    frame = frame.merge(originals[["ACCESSION_NUMBER", "SERIES_LEI", "reported"]])
    exchange_rate = frame.EXCHANGE_RATE.replace("", "1").astype(float)
    maturity = pd.to_datetime(frame.MATURITY_DATE, format="%d-%b-%Y")
    return frame.assign(
        price=100
        * frame.CURRENCY_VALUE.astype(float)
        * exchange_rate
        / frame.BALANCE.astype(float),
        years=(maturity - frame.reported).dt.days / 365.25,
        coupon=frame.ANNUALIZED_RATE.astype(float),
    )
