"""Render a filing's share classes and fund-level figures as N-PORT elements."""

from hermes_pipelines.sample.bulk_layout import TENOR_LABELS
from hermes_pipelines.schemas import Row

_TENOR_ATTRIBUTES = ("period3Mon", "period1Yr", "period5Yr", "period10Yr", "period30Yr")
_FUND_INFO_TEMPLATE = """<fundInfo>
      <totAssets>{TOTAL_ASSETS}</totAssets>
      <totLiabs>{TOTAL_LIABILITIES}</totLiabs>
      <netAssets>{NET_ASSETS}</netAssets>
      <assetsAttrMiscSec>0.00</assetsAttrMiscSec>
      <assetsInvested>0.00</assetsInvested>
      <amtPayOneYrBanksBorr>{BORROWING_PAY_WITHIN_1YR}</amtPayOneYrBanksBorr>
      <amtPayOneYrCtrldComp>0.00</amtPayOneYrCtrldComp>
      <amtPayOneYrOthAffil>0.00</amtPayOneYrOthAffil>
      <amtPayOneYrOther>0.00</amtPayOneYrOther>
      <amtPayAftOneYrBanksBorr>{BORROWING_PAY_AFTER_1YR}</amtPayAftOneYrBanksBorr>
      <amtPayAftOneYrCtrldComp>0.00</amtPayAftOneYrCtrldComp>
      <amtPayAftOneYrOthAffil>0.00</amtPayAftOneYrOthAffil>
      <amtPayAftOneYrOther>0.00</amtPayAftOneYrOther>
      <delayDeliv>0.00</delayDeliv>
      <standByCommit>0.00</standByCommit>
      <liquidPref>0.00</liquidPref>
      <cshNotRptdInCorD>{CASH_NOT_RPTD_IN_C_OR_D}</cshNotRptdInCorD>{risk_metrics}{borrowers}
      <isNonCashCollateral>N</isNonCashCollateral>
      <returnInfo>
        <monthlyTotReturns>{returns}
        </monthlyTotReturns>
        <othMon1 netRealizedGain="N/A" netUnrealizedAppr="N/A"/>
        <othMon2 netRealizedGain="N/A" netUnrealizedAppr="N/A"/>
        <othMon3 netRealizedGain="N/A" netUnrealizedAppr="N/A"/>
      </returnInfo>{flows}{var_info}
    </fundInfo>"""
_VAR_INFO_TEMPLATE = """
      <varInfo>
        <medianDailyVarPct>N/A</medianDailyVarPct>
        <fundsDesignatedInfo>
          <nameDesignatedIndex>{DESIGNATED_INDEX_NAME}</nameDesignatedIndex>
          <indexIdentifier>{DESIGNATED_INDEX_IDENTIFIER}</indexIdentifier>
          <medianVarRatioPct>N/A</medianVarRatioPct>
        </fundsDesignatedInfo>
        <backtestingResults>N/A</backtestingResults>
      </varInfo>"""
_BORROWER_TEMPLATE = '\n        <borrower name="{NAME}" lei="{LEI}" aggrVal="{AGGREGATE_VALUE}"/>'


def render_share_classes(filing: Row) -> str:
    if not filing["SERIES_ID"]:
        return ""
    class_ids = "".join(
        f"<classId>{row['CLASS_ID']}</classId>" for row in filing["MONTHLY_TOTAL_RETURN"]
    )
    series_id = f"<seriesId>{filing['SERIES_ID']}</seriesId>"
    return f"<seriesClassInfo>{series_id}{class_ids}</seriesClassInfo>"


def render_fund_info(filing: Row) -> str:
    borrowers = "".join(map(_BORROWER_TEMPLATE.format_map, filing["BORROWER"]))
    return _FUND_INFO_TEMPLATE.format(
        **filing,
        risk_metrics=_render_risk_metrics(filing),
        borrowers=borrowers and f"\n      <borrowers>{borrowers}\n      </borrowers>",
        returns="".join(map(_render_returns, filing["MONTHLY_TOTAL_RETURN"])),
        flows="".join(_render_flow(filing, ordinal) for ordinal in (1, 2, 3)),
        var_info=_VAR_INFO_TEMPLATE.format_map(filing) if filing["DESIGNATED_INDEX_NAME"] else "",
    )


def _render_returns(row: Row) -> str:
    class_id = f' classId="{row["CLASS_ID"]}"' if row["CLASS_ID"] else ""
    returns = " ".join(
        f'rtn{ordinal}="{row[f"MONTHLY_TOTAL_RETURN{ordinal}"] or "N/A"}"' for ordinal in (1, 2, 3)
    )
    return f"\n          <monthlyTotReturn{class_id} {returns}/>"


def _render_flow(filing: Row, ordinal: int) -> str:
    amounts = " ".join(
        f'{name}="{filing[f"{name.upper()}_FLOW_MON{ordinal}"]}"'
        for name in ("sales", "reinvestment", "redemption")
    )
    return f"\n      <mon{ordinal}Flow {amounts}/>"


def _render_risk_metrics(filing: Row) -> str:
    if not filing["INTEREST_RATE_RISK"]:
        return ""
    currency_metrics = "".join(
        f"""
        <curMetric>
          <curCd>{row["CURRENCY_CODE"]}</curCd>
          <intrstRtRiskdv01 {_render_tenors(row, "INTRST_RATE_CHANGE_{}_DV01")}/>
          <intrstRtRiskdv100 {_render_tenors(row, "INTRST_RATE_CHANGE_{}_DV100")}/>
        </curMetric>"""
        for row in filing["INTEREST_RATE_RISK"]
    )
    return f"""
      <curMetrics>{currency_metrics}
      </curMetrics>
      <creditSprdRiskInvstGrade {_render_tenors(filing, "CREDIT_SPREAD_{}_INVEST")}/>
      <creditSprdRiskNonInvstGrade {_render_tenors(filing, "CREDIT_SPREAD_{}_NONINVEST")}/>"""


def _render_tenors(row: Row, column_pattern: str) -> str:
    return " ".join(
        f'{attribute}="{row[column_pattern.format(label)]}"'
        for attribute, label in zip(_TENOR_ATTRIBUTES, TENOR_LABELS, strict=True)
    )
